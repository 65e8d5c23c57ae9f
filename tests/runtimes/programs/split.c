// Spends three quarters of its time under `heavy` and a quarter under `light`, nearly all of it in the C library.
// Usage: split main|thread|signal|exit|sleep ROUNDS. It is valid as C and as C++.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))

static long rounds;
static volatile double sink;

KEEP static int compare(const void* left, const void* right) { return strcmp((const char*)left, (const char*)right); }

KEEP static void use_library(void) {
  enum { kCount = 6, kSize = 32 };
  char* texts = (char*)calloc(kCount, kSize);
  for (int i = 0; i < kCount; ++i) snprintf(texts + i * kSize, kSize, "%.3f %s %d", (i * 5 % kCount) / 7.0, "and", i);
  qsort(texts, kCount, kSize, compare);
  sink = strtod(texts + kSize, NULL);
  free(texts);
}

KEEP static void heavy(void) {
  for (int i = 0; i < 3; ++i) use_library();
  sink = 0;
}

KEEP static void light(void) {
  use_library();
  sink = 0;
}

KEEP static void work(void) {
  puts("ready");
  fflush(stdout);
  for (long round = 0; round < rounds; ++round) {
    heavy();
    light();
  }
}

KEEP static void* in_thread(void* result) {
  work();
  return result;
}

KEEP static void in_handler(int number) {
  work();
  sink = number;
}

KEEP static void at_exit(void) {
  work();
  sink = 0;
}

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const char* place = arguments[1];
  rounds = atol(arguments[2]);
  if (strcmp(place, "thread") == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
  } else if (strcmp(place, "signal") == 0) {
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
  } else if (strcmp(place, "exit") == 0) {
    atexit(at_exit);
  } else {
    work();
  }
  if (strcmp(place, "sleep") == 0) sleep(600);
  return 0;
}

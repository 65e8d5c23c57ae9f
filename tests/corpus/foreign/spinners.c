// Eight threads spin and check their sums until SIGTERM.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static void* spin(void* unused) {
  for (;;) {
    volatile long sum = 0;
    for (long i = 0; i < 100000; ++i) sum += i;
    if (sum != 4999950000) abort();
  }
  return unused;
}

int main(void) {
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &ending, NULL);
  pthread_t thread = 0;
  for (int i = 0; i < 8; ++i) pthread_create(&thread, NULL, spin, NULL);
  puts("spinning");
  return fflush(stdout) == 0 && sigwaitinfo(&ending, NULL) == SIGTERM ? 0 : 1;
}

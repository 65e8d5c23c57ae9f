#include "native.h"

#include <unistd.h>

extern void calledFromC(void);

static volatile int sink;

// It breaks the chain of frame pointers, as optimised C may.
__attribute__((noinline)) static void spin_in_c(int rounds) {
  for (int i = 0; i < rounds; ++i) __asm__ volatile("mov $1, %%ebp" ::: "rbp");
}

__attribute__((noinline)) void heavy_in_c(void) {
  spin_in_c(300000);
  sink = 3;
}

__attribute__((noinline)) void light_in_c(void) {
  spin_in_c(100000);
  sink = 1;
}

__attribute__((noinline)) void sleep_in_c(void) { sink = pause(); }

__attribute__((noinline)) void call_back(void) {
  calledFromC();
  sink = 0;
}

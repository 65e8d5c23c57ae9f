// What the planted programs share. Each hides one cause behind a library or the kernel, beside some honest work.
#pragma once

#include <time.h>

#define OUT_OF_LINE __attribute__((noinline))

static volatile unsigned long g_sink;

/// By CPU time, so that a loaded machine gives as many samples as an idle one.
static inline int has_time_left(void) { return clock() < CLOCKS_PER_SEC * 6 / 10; }

OUT_OF_LINE static void honest_work(int steps) {
  unsigned long value = g_sink;
  for (int step = 0; step < steps; ++step) value = value * 6364136223846793005UL + (value >> 29) + 1;
  g_sink = value;
}

// Sorts a whole table to find its first entry.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rounds.h"

enum { kNames = 20000, kSize = 16 };
static char g_names[kNames][kSize];

OUT_OF_LINE static char first_name(void) {
  qsort(g_names, kNames, kSize, (int (*)(const void*, const void*))strcmp);
  return g_names[0][0];
}

int main(void) {
  for (unsigned i = 0; i < kNames; ++i) (void)snprintf(g_names[i], kSize, "%u", i * 2654435761U);
  while (has_time_left()) {
    g_sink = (unsigned char)first_name();
    honest_work(100000);
  }
}

// The gate, for programs in C.
#pragma once

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/// Returns the gate's descriptor, once the profiler has started.
static inline int pass_gate(const char* path) {
  const int gate = open(path, O_RDWR);
  for (char stage = 0; stage != 'g'; usleep(1000)) {
    if (pread(gate, &stage, 1, 0) != 1 || (stage != 'g' && stage != 'r' && pwrite(gate, "r", 1, 0) != 1)) abort();
  }
  return gate;
}

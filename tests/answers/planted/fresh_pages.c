// Maps a new buffer for every job, so that each of its pages faults.
#include <sys/mman.h>

#include "rounds.h"

OUT_OF_LINE static void fill_scratch(void) {
  enum { kSize = 1 << 20, kPage = 4096 };
  volatile char* scratch = mmap(0, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int offset = 0; offset < kSize; offset += kPage) scratch[offset] = 1;
  g_sink = munmap((void*)scratch, kSize);
}

int main(void) {
  while (has_time_left()) {
    fill_scratch();
    honest_work(20000);
  }
}

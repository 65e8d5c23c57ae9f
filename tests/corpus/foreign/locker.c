// A program small enough to lock all its memory within the usual limit of 8 MB. Usage: locker CASE GATE_FILE
#include <sys/mman.h>
#include <time.h>

#include "tests/corpus/foreign/gate.h"

__attribute__((noinline)) static void corpus_work(void) {
  for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 50;) {
    for (int turn = 0; turn < 100000; ++turn) __asm__ volatile("");
  }
}

int main(int count, char** arguments) {
  const int gate = pass_gate(arguments[count - 1]);
  if ((geteuid() == 0 && setuid(65534) != 0) || mlockall(MCL_CURRENT) != 0) return 1;
  corpus_work();
  return pwrite(gate, "d", 1, 0) == 1 ? 0 : 2;
}

// A program small enough to lock all its memory within the usual limit of 8 MB. Usage: locker CASE GATE_FILE
#include <sys/mman.h>

#include "tests/corpus/foreign/gate.h"

int main(int count, char** arguments) {
  const int gate = pass_gate(arguments[count - 1]);
  if ((geteuid() == 0 && setuid(65534) != 0) || mlockall(MCL_CURRENT) != 0) return 1;
  return pwrite(gate, "d", 1, 0) == 1 ? 0 : 2;
}

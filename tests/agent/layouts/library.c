// The inner frames of the stack that layouts_test.cpp looks for.
#include <unistd.h>

__attribute__((noipa)) void leaf(int sleeps) {
  if (sleeps) usleep(2000);
  for (volatile int i = 0; i < 200000; i++) {
  }
}

// A frame that is realigned and has no fixed size needs an expression.
__attribute__((noipa)) int middle(int sleeps) {
  volatile char aligned[64] __attribute__((aligned(64)));
  volatile char variable[100 + sleeps];
  aligned[0] = variable[0] = 1;
  leaf(sleeps);
  return aligned[0] + variable[0];
}

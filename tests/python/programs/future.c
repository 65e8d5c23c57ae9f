// Looks like a Python that does not exist yet.
#include <time.h>

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096];

void Py_InitializeEx(void) {
  while (clock() < CLOCKS_PER_SEC / 10) {
    for (volatile int i = 0; i < 100000; ++i) {
    }
  }
}

int main(void) { Py_InitializeEx(); }

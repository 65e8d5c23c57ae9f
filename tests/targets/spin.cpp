// Prints "ready", and then uses SECONDS of CPU: three parts in `spin_heavy` to one in `spin_light`.
#include <cstdio>
#include <cstdlib>

#include "tests/targets/work.h"

extern "C" [[gnu::noipa]] void spin_heavy() { work(300'000); }
extern "C" [[gnu::noipa]] void spin_light() { work(100'000); }

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? std::strtod(argv[1], nullptr) : 1;
  std::puts("ready");
  std::fflush(stdout);
  while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < seconds) {
    spin_heavy();
    spin_light();
  }
}

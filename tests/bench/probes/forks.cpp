// forks: prints the median nanoseconds that it takes to fork a child, which ends at once, and to wait for it.
#include <err.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "tests/bench/probes/probe.h"

int main() {
  std::array<std::int64_t, 301> times{};
  for (std::int64_t& time : times) {
    const std::int64_t start = nanoseconds_on(CLOCK_MONOTONIC);
    const pid_t child = fork();
    if (child == 0) _exit(0);
    if (child < 0 || waitpid(child, nullptr, 0) != child) err(1, "fork");
    time = nanoseconds_on(CLOCK_MONOTONIC) - start;
  }
  std::ranges::sort(times);
  std::printf("%ld\n", times[times.size() / 2]);
}

// start: prints the time at which it reached `main`.
// start COMMAND...: runs the command, and then prints the times of its launch and of its end.
#include <err.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "tests/bench/probes/probe.h"

int main(int argc, char** argv) {
  const std::int64_t start = nanoseconds_on(CLOCK_MONOTONIC);
  if (argc == 1) return std::printf("%ld\n", start) < 0 ? 1 : 0;

  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, argv[1], nullptr, nullptr, argv + 1, environ) != 0 || waitpid(child, &status, 0) < 0 ||
      status != 0) {
    errx(1, "%s failed", argv[1]);
  }
  std::printf("%ld %ld\n", start, nanoseconds_on(CLOCK_MONOTONIC));
}

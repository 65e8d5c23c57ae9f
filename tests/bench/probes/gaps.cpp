// gaps [PERIOD_NS|whole]: reads the clock in a loop, deep in a stack. A gap between two readings is time that an
// interrupt or a handler took. Prints the share of its CPU time that went to gaps, for the median slice of the run.
// With a period, it has a perf event signal an empty handler that often. With `whole`, a slice is long enough for rare
// gaps.
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "tests/bench/probes/probe.h"

namespace {

void signal_empty_handler(std::uint64_t period) {
  perf_event_attr clock{.type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .config = PERF_COUNT_SW_CPU_CLOCK};
  clock.sample_period = period;
  clock.exclude_kernel = 1;
  const int event = static_cast<int>(syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0));
  const f_owner_ex owner{F_OWNER_TID, gettid()};
  if (event < 0 || signal(SIGURG, [](int) {}) == SIG_ERR || fcntl(event, F_SETOWN_EX, &owner) != 0 ||
      fcntl(event, F_SETSIG, SIGURG) != 0 || fcntl(event, F_SETFL, O_ASYNC) != 0) {
    err(1, "cannot open a perf event");
  }
}

std::int64_t slice = 20'000'000;
std::size_t slices = 15;

/// Going by the CPU clock leaves out the gaps in which another process ran.
void measure() {
  constexpr std::int64_t kShortestGap = 1000;
  std::vector<double> lost(slices);
  for (double& share : lost) {
    const std::int64_t cpu = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
    std::int64_t spun = 0;
    for (std::int64_t last = nanoseconds_on(CLOCK_MONOTONIC); spun < slice;) {
      const std::int64_t now = nanoseconds_on(CLOCK_MONOTONIC);
      if (now - last < kShortestGap) spun += now - last;
      last = now;
    }
    share = 1 - static_cast<double>(spun) / static_cast<double>(nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu);
  }
  std::ranges::sort(lost);
  std::printf("%g\n", lost[lost.size() / 2]);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "whole") {
    slice = 4'000'000'000;
    slices = 1;
  } else if (argc > 1) {
    signal_empty_handler(std::strtoull(argv[1], nullptr, 10));
  }
  call_deep(measure);
  return 0;
}

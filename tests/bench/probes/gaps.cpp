// gaps [PERIOD_NS|whole|long|periodic]: reads the clock in a loop, deep in a stack. A gap between two readings is time
// that an interrupt or a handler took. Prints the share of its CPU time that went to gaps, for the median slice of the
// run. With a period, it has a perf event signal an empty handler that often. With `whole`, a slice is long enough for
// rare gaps. With `long`, it prints such a median for each of 33 stretches, which take ten seconds in all.
// `periodic` is the same in a loop of 5 ms.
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
std::size_t stretches = 1;
std::int64_t turn = 0;

/// Spins until `spun` has reached `until`, not counting the gaps.
[[gnu::noipa]] void spin(std::int64_t& spun, std::int64_t until) {
  constexpr std::int64_t kShortestGap = 1000;
  std::int64_t sum = spun;
  for (std::int64_t last = nanoseconds_on(CLOCK_MONOTONIC); sum < until;) {
    const std::int64_t now = nanoseconds_on(CLOCK_MONOTONIC);
    if (now - last < kShortestGap) sum += now - last;
    last = now;
  }
  spun = sum;
}

/// Going by the CPU clock leaves out the gaps in which another process ran.
double median_loss() {
  std::vector<double> lost(slices);
  for (double& share : lost) {
    const std::int64_t cpu = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
    std::int64_t spun = 0;
    for (std::int64_t end = turn; turn != 0 && end <= slice; end += turn) {
      spin(spun, end - turn / 2);
      spin(spun, end);
    }
    spin(spun, slice);
    share = 1 - static_cast<double>(spun) / static_cast<double>(nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu);
  }
  std::ranges::sort(lost);
  return lost[lost.size() / 2];
}

void measure() {
  for (std::size_t stretch = 0; stretch < stretches; ++stretch) std::printf("%g\n", median_loss());
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (mode == "long" || mode == "periodic") {
    stretches = 33;
    turn = mode == "periodic" ? 5'000'000 : 0;
  } else if (mode == "whole") {
    slice = 4'000'000'000;
    slices = 1;
  } else if (argc > 1) {
    signal_empty_handler(std::strtoull(argv[1], nullptr, 10));
  }
  call_deep(measure);
  return 0;
}

// api: prints the nanoseconds that a span of the C API takes.
// calls RATE: calls `served` about so often a second, and prints the share of its time that the work did not get.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "stacktap/stacktap.hpp"
#include "tests/bench/probes/probe.h"

namespace {

[[gnu::noipa]] void spin(std::int64_t turns) {
  for (; turns > 0; --turns) asm volatile("imul %%eax, %%eax" ::: "eax");
}

[[gnu::noipa]] void served(std::int64_t turns) {
  spin(turns);
  asm volatile("");
}

[[gnu::noipa]] void unwatched(std::int64_t turns) {
  spin(turns);
  asm volatile("");
}

double time_of(void (*function)(std::int64_t), std::int64_t turns, std::int64_t calls) {
  const std::int64_t start = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
  for (; calls > 0; --calls) function(turns);
  return static_cast<double>(nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - start);
}

/// Turns of the watched function alternate with turns of its twin, so a change in the machine's speed hits both. The
/// twin's are short, since the budget of the breakpoints grows meanwhile.
double loss_at(std::int64_t rate) {
  constexpr std::int64_t kTrialTurns = 50'000'000;
  constexpr int kRounds = 100;
  constexpr std::int64_t kShorter = 5;
  const auto turns =
      static_cast<std::int64_t>(1e9 / static_cast<double>(rate) * kTrialTurns / time_of(unwatched, kTrialTurns, 1));
  const std::int64_t calls = rate / kRounds;
  double with = 0;
  double without = 0;
  for (int round = 0; round < kRounds; ++round) {
    with += time_of(served, turns, kShorter * calls);
    without += kShorter * time_of(unwatched, turns, calls);
  }
  return 1 - without / with;
}

double cost_of_span() {
  constexpr int kSpans = 5000;
  std::int64_t best = INT64_MAX;
  for (int batch = 0; batch < 50; ++batch) {
    const std::int64_t start = nanoseconds_on(CLOCK_MONOTONIC);
    for (int turn = 0; turn < kSpans; ++turn) const stacktap::ScopedSpan span("checkout");
    best = std::min(best, nanoseconds_on(CLOCK_MONOTONIC) - start);
    const timespec pause{0, 10'000'000};
    nanosleep(&pause, nullptr);
  }
  return static_cast<double>(best) / kSpans;
}

}  // namespace

int main(int argc, char** argv) {
  std::printf("%f\n", argc > 2 && std::string_view(argv[1]) == "calls" ? loss_at(std::atol(argv[2])) : cost_of_span());
}

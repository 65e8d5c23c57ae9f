// loop clock|work MILLISECONDS SECONDS: a loop of that period, with 30% of each turn in `first_part`. It follows the
// clock, or does a fixed amount of work. Prints the true share of that function, by the CPU clock.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/targets/work.h"

namespace {

constexpr double kFirstShare = 0.3;

/// Until that time, or else for that many rounds.
[[gnu::always_inline]] inline void spend(double until, double rounds) {
  work(static_cast<std::uint64_t>(rounds));
  while (rounds == 0 && seconds_on(CLOCK_MONOTONIC) < until) work(1000);
}

double rounds_per_second() {
  constexpr std::uint64_t kRounds = 500'000;
  double fastest = 1;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const double start = seconds_on(CLOCK_MONOTONIC);
    work(kRounds);
    fastest = std::min(fastest, seconds_on(CLOCK_MONOTONIC) - start);
  }
  return kRounds / fastest;
}

}  // namespace

extern "C" [[gnu::noipa]] void first_part(double until, double rounds) { spend(until, rounds); }
extern "C" [[gnu::noipa]] void second_part(double until, double rounds) { spend(until, rounds); }

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const double period = std::strtod(argv[2], nullptr) / 1000;
  const double rounds = std::string_view(argv[1]) == "work" ? period * rounds_per_second() : 0;
  const double start = seconds_on(CLOCK_MONOTONIC);
  const double end = start + std::strtod(argv[3], nullptr);
  double first = 0;
  for (double now = start; now < end; now = seconds_on(CLOCK_MONOTONIC)) {
    const double turn = start + std::floor((now - start) / period) * period;
    first -= seconds_on(CLOCK_THREAD_CPUTIME_ID);
    first_part(turn + kFirstShare * period, kFirstShare * rounds);
    first += seconds_on(CLOCK_THREAD_CPUTIME_ID);
    second_part(turn + period, (1 - kFirstShare) * rounds);
  }
  std::printf("%g\n", first / seconds_on(CLOCK_PROCESS_CPUTIME_ID));
  return 0;
}

// Prints the nanoseconds that it takes to switch a thread's labels.
#include <err.h>

#include <algorithm>
#include <cstdio>

#include "stacktap/stacktap.h"
#include "tests/bench/probes/probe.h"

int main() {
  constexpr int kSwitches = 1'000'000;
  stacktap_error error{};
  stacktap_labels checkout = STACKTAP_NO_LABELS;
  if (stacktap_labels_with(checkout, "route", "/checkout", &checkout, &error) != 0) errx(1, "%s", error.message);
  std::int64_t best = INT64_MAX;
  for (int batch = 0; batch < 20; ++batch) {
    const std::int64_t start = nanoseconds_on(CLOCK_MONOTONIC);
    for (int turn = 0; turn < kSwitches; ++turn) stacktap_set_labels(turn % 2 == 0 ? checkout : STACKTAP_NO_LABELS);
    best = std::min(best, nanoseconds_on(CLOCK_MONOTONIC) - start);
  }
  std::printf("%f\n", static_cast<double>(best) / kSwitches);
}

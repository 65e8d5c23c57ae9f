#include "report/diff/span_changes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/text/printable.h"
#include "report/text/quantities.h"

namespace stacktap::report {
namespace {

/// How far the percentile of another run like this one may lie, on the side that `direction` gives. The number of calls
/// below a percentile is binomial, which gives a range of ranks whatever the distribution is.
double reach_of_percentile(const SpanSummary& span, double percent, double direction) {
  constexpr double kSigmas = 3;
  const auto count = static_cast<double>(span.latencies.count());
  const double below = count * percent / 100;
  const double ranks = kSigmas * std::sqrt(std::max(below * (1 - percent / 100), 1.0));
  const auto bound = static_cast<double>(span.latencies.at_rank(below + std::copysign(ranks, direction)));
  return std::abs(bound - static_cast<double>(span.latencies.percentile(percent)));
}

Change compare_percentile(const SpanSummary& before, const SpanSummary& after, double percent) {
  Change change{static_cast<double>(before.latencies.percentile(percent)),
                static_cast<double>(after.latencies.percentile(percent))};
  change.noise = reach_of_percentile(before, percent, change.difference()) +
                 reach_of_percentile(after, percent, -change.difference()) +
                 static_cast<double>(std::max(before.resolution, after.resolution));
  return change;
}

}  // namespace

std::vector<SpanChange> compare_spans(const std::vector<SpanSummary>& before, const std::vector<SpanSummary>& after) {
  std::vector<SpanChange> changes;
  for (const SpanSummary& earlier : before) {
    SpanChange& change = changes.emplace_back(SpanChange{earlier.name, earlier.count()});
    const auto later = std::ranges::find(after, earlier.name, &SpanSummary::name);
    if (later == after.end()) continue;
    change.calls_after = later->count();
    change.is_estimate = earlier.is_estimate() || later->is_estimate();
    if (earlier.latencies.count() == 0 || later->latencies.count() == 0) continue;
    for (const auto& [name, percent] : kPercentiles)
      change.percentiles.emplace_back(name, compare_percentile(earlier, *later, percent));
  }
  for (const SpanSummary& later : after) {
    if (std::ranges::count(before, later.name, &SpanSummary::name) == 0)
      changes.push_back({later.name, 0, later.count()});
  }
  return changes;
}

std::string describe_calls(const SpanChange& span) {
  return fmt::format("{}: {} -> {}{}", printable(span.name), format_count(span.calls_before),
                     format_count(span.calls_after, "call"), span.is_estimate ? ", estimated from samples" : "");
}

}  // namespace stacktap::report

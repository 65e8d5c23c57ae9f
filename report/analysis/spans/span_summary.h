// What every view says of a span, and the options that choose spans and narrow a profile to slow calls.
#pragma once

#include <string>
#include <vector>

#include "report/analysis/spans/causes.h"
#include "report/analysis/spans/latencies.h"
#include "report/model/option_groups.h"

namespace stacktap::report {

struct SpanSummary {
  std::string name;  ///< Any bytes.
  SpanMethod method = SpanMethod::samples;
  Latencies latencies;
  std::uint64_t untimed = 0;
  std::uint64_t resolution = 0;
  double watched = 1;            ///< The share of the time in which calls were looked for.
  std::uint64_t threshold = 0;   ///< Calls that took longer are slow.
  bool only_slow = false;        ///< `--slower-than` gave the threshold.
  std::uint64_t slow_calls = 0;  ///< With the long ones that samples show in the time that was not watched.
  std::vector<SlowCause> causes;
  std::vector<std::string> remarks;  ///< Sentences on what limits the figures. Any bytes.

  [[nodiscard]] std::uint64_t count() const { return latencies.count() + untimed; }
  [[nodiscard]] bool is_estimate() const { return method == SpanMethod::samples; }
};

/// Throws std::invalid_argument.
void check_slower_than(const std::string& text);

/// Leaves the spans and the calls that `options` ask for, with estimates where breakpoints gave nothing, and sums each
/// up. Those whose slow calls lose the most time come first. The profile's own code must be marked.
[[nodiscard]] std::vector<SpanSummary> select_spans(Profile& profile, const FilterOptions& options);

/// `--slower-than`: drops the samples that are in no slow call.
void keep_slow_calls(Profile& profile, Index event, const std::vector<SpanSummary>& spans,
                     const FilterOptions& options);

/// Throws std::runtime_error, which says that `what` needs them, if there are none.
void require_spans(const std::vector<SpanSummary>& spans, std::string_view what);

}  // namespace stacktap::report

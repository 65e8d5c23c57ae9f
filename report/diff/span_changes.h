// How the percentiles of spans changed.
#pragma once

#include "report/analysis/spans/span_summary.h"
#include "report/diff/comparison.h"

namespace stacktap::report {

/// Spans go by name. One that a profile lacks has no calls there.
[[nodiscard]] std::vector<SpanChange> compare_spans(const std::vector<SpanSummary>& before,
                                                    const std::vector<SpanSummary>& after);

/// `handle: 3,000 -> 2,950 calls`. Printable.
[[nodiscard]] std::string describe_calls(const SpanChange& span);

}  // namespace stacktap::report

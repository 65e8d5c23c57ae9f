// What the overview, `-o spans`, `top` and the page say of a span. All of it is printable.
#pragma once

#include <string>
#include <vector>

#include "report/analysis/spans/span_summary.h"

namespace stacktap::report {

/// `3,000 calls of handle`, and whether that is an estimate.
[[nodiscard]] std::string span_title(const SpanSummary& span, std::size_t name_width);

/// `p50 1.01 ms  p90 ...`; empty if no call has a time.
[[nodiscard]] std::string percentile_line(const SpanSummary& span);

/// Which calls are slow, or that none is; empty if no call has a time.
[[nodiscard]] std::string causes_title(const SpanSummary& span);

/// Those that are worth a row.
[[nodiscard]] std::vector<SlowCause> main_causes(const SpanSummary& span, std::size_t most);

struct SpanRows {
  std::size_t bins;
  std::size_t causes;
};

/// The title, the percentiles, the histogram, the remarks and the causes.
[[nodiscard]] std::vector<std::string> span_lines(const SpanSummary& span, SpanRows rows, std::size_t width);

/// The first span like that, and a line for some of the others.
[[nodiscard]] std::vector<std::string> span_overview(const std::vector<SpanSummary>& spans, std::size_t width);

}  // namespace stacktap::report

// The page's histogram of a span's calls.
#pragma once

#include <vector>

#include "report/analysis/spans/span_summary.h"
#include "report/page/page_data.h"

namespace stacktap::report::page {

/// Of the first of `spans`, which are the run's. The others get a remark each.
[[nodiscard]] SpanPanel describe_span(const Run& run, const std::vector<SpanSummary>& spans);

/// Moves the samples of the first span's calls to totals of their own, one for each bin. Returns each total's bin.
[[nodiscard]] std::vector<Index> split_totals_by_bin(Run& run, const SpanPanel& panel);

}  // namespace stacktap::report::page

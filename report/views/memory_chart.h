// Live bytes and resident memory over time, in a line each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/analysis/heap/growth.h"

namespace stacktap::report {

inline constexpr std::string_view kLiveChartLead = "Live |";
inline constexpr std::string_view kResidentChartLead = "RSS  |";

/// `lead`, bars from 0 to the peak, and the first and the last amount. It has at most `width` characters, which are
/// more bytes, or is empty.
[[nodiscard]] std::string chart_levels(std::string_view lead, const Levels& levels, std::size_t width);

[[nodiscard]] std::vector<std::string> memory_chart(const HeapGrowth& heap, std::size_t width);

}  // namespace stacktap::report

// The overview's lines on time.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/analysis/request.h"
#include "report/model/option_groups.h"

namespace stacktap::report {

inline constexpr std::string_view kLoadChartLead = "Load |";

/// Load over time in one line of at most `width` characters, which are more bytes; empty if there is too little to
/// draw.
[[nodiscard]] std::string load_chart(const Request& request, std::size_t width);

/// Each spike, and the options that show it alone.
[[nodiscard]] std::vector<std::string> spike_lines(const Request& request, const TimeOptions& time, std::size_t width);

}  // namespace stacktap::report

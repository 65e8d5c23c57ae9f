#include "report/views/memory_chart.h"

#include <fmt/core.h>

#include "report/text/bars.h"
#include "report/text/layout.h"
#include "report/text/quantities.h"

namespace stacktap::report {

std::string chart_levels(std::string_view lead, const Levels& levels, std::size_t width) {
  constexpr std::size_t kAmountColumns = std::string_view("| 1000 KiB to 1000 KiB").size();
  constexpr std::size_t kFewestBars = 8;
  std::vector<double> bars(std::min(kLevelSteps, width - std::min(width, lead.size() + kAmountColumns)));
  if (bars.size() < kFewestBars) return {};
  for (std::size_t bar = 0; bar < bars.size(); ++bar) bars[bar] = levels[(bar + 1) * kLevelSteps / bars.size()];
  const auto amount = [](double level) { return format_amount(static_cast<std::uint64_t>(level), "bytes"); };
  return fmt::format(
      "{}{}{}", lead, draw_bars(bars, std::ranges::max(bars)),
      clip_end(fmt::format("| {} to {}", amount(levels.front()), amount(levels.back())), kAmountColumns));
}

std::vector<std::string> memory_chart(const HeapGrowth& heap, std::size_t width) {
  std::vector<std::string> lines{chart_levels(kLiveChartLead, heap.live, width)};
  if (heap.resident) lines.push_back(chart_levels(kResidentChartLead, *heap.resident, width));
  std::erase(lines, "");
  return lines;
}

}  // namespace stacktap::report

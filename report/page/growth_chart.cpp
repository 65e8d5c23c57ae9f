#include "report/page/growth_chart.h"

#include <algorithm>

#include "report/analysis/heap/growth.h"
#include "report/text/function_name.h"
#include "report/text/printable.h"

namespace stacktap::report::page {

std::optional<GrowthChart> chart_growth(const Request& request) {
  constexpr std::size_t kMostSeries = 5;
  const Profile& profile = request.profile;
  if (!has_growth(profile.run, request.event)) return std::nullopt;
  const FunctionNames names(profile, {});
  const HeapGrowth heap = find_growth(profile, names);
  GrowthChart chart{.duration = profile.run.duration, .live = {heap.live.begin(), heap.live.end()}};
  if (heap.resident) chart.resident = {heap.resident->begin(), heap.resident->end()};

  // The largest is always among them, or the chart would be mostly of no name.
  std::vector<const Growth*> shown;
  const auto largest = std::ranges::max_element(heap.by_function, {}, &Growth::bytes);
  for (auto growth = heap.by_function.begin(); growth != heap.by_function.end(); ++growth) {
    if (shown.size() + (growth < largest ? 1 : 0) < kMostSeries) shown.push_back(&*growth);
  }
  for (const Growth* growth : shown) {
    const Levels levels = levels_of(growth->lifetimes, 0, static_cast<std::int64_t>(profile.run.duration));
    chart.series.push_back({.name = printable(names.shown(growth->function)),
                            .brief = printable(brief_name(profile.functions[growth->function].name)),
                            .trend = describe_trend(*growth),
                            .grows = growth->bytes_per_second > 0,
                            .median_age = growth->median_age,
                            .levels = {levels.begin(), levels.end()}});
  }
  return chart;
}

}  // namespace stacktap::report::page

#include "report/analysis/activity/activity_query.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "core/options/plan.h"
#include "report/text/printable.h"

namespace stacktap::report {
namespace {

// Each is in the order of its enum.
constexpr std::array<std::string_view, 6> kLevels{"total", "cpu", "process", "thread", "process/cpu", "thread/cpu"};
constexpr std::array<std::string_view, 6> kSortKeys{"cpu", "faults", "io-wait", "io-ops", "io-bytes", "id"};
constexpr std::array<std::string_view, 2> kPivots{"actual", "wanted"};

template <class Enum>
Enum choose(std::string_view option, std::string_view value, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, value);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  throw std::invalid_argument(fmt::format("'{}' is no value for --{}: use {}{}", printable(value), option,
                                          option == "sort" ? "self or total, or for the activity table " : "",
                                          fmt::join(names, ", ")));
}

}  // namespace

std::string_view level_name(Level level) { return kLevels[static_cast<std::size_t>(level)]; }

ActivityQuery::ActivityQuery(const ActivityOptions& options) {
  constexpr std::uint64_t kLeastStep = 1'000'000;
  if (!options.step.empty()) {
    step = parse_time(options.step, 1'000'000'000).value_or(0);
    if (step < kLeastStep) {
      throw std::invalid_argument(
          fmt::format("'{}' is no step: give 1ms or more, as in 500ms, 10s or 1m", printable(options.step)));
    }
  }
  std::string_view list = options.by;
  if (list.empty()) list = "total,cpu,process,thread";
  while (!list.empty()) levels.insert(choose<Level>("by", take_item(list, ','), kLevels));
  if (!options.sort.empty()) sort = choose<SortKey>("sort", options.sort, kSortKeys);
  if (!options.pivot.empty()) pivot = choose<Pivot>("pivot", options.pivot, kPivots);
}

}  // namespace stacktap::report

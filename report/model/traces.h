// What the readers and views of branch traces share.
#pragma once

#include <algorithm>

#include "report/model/profile.h"

namespace stacktap::report {

/// A longer stretch is taken for a gap in the record, as after an interrupt.
inline constexpr std::uint64_t kMostStretchBytes = 16U << 10U;

/// Whether it has every instruction from its first to its last.
[[nodiscard]] inline bool is_listed(const Profile& profile, const Stretch& stretch) {
  const auto has_gap = [&](Index index, Index next) {
    const Location& location = profile.locations[index];
    return location.address + location.instruction.size() != profile.locations[next].address;
  };
  return !profile.locations[stretch.back()].instruction.empty() &&
         std::ranges::adjacent_find(stretch, has_gap) == stretch.end();
}

[[nodiscard]] inline bool has_traces(const Run& run) {
  return std::ranges::any_of(run.totals, [](const Total& total) { return total.trace != kNone; });
}

}  // namespace stacktap::report

// Compares two profiles, and judges the result.
#pragma once

#include <string>
#include <vector>
#include "report/diff/comparison.h"
#include "report/diff/diff_options.h"

namespace stacktap::report {

struct NamedProfile {
  std::string file;
  Profile profile;
};

/// Each profile has been narrowed, and comes with the event to compare. Throws std::runtime_error if they measure
/// different things.
[[nodiscard]] Comparison compare_events(NamedProfile& before, Index before_event, NamedProfile& after,
                                        Index after_event, const TreeOptions& options, Scaling scaling);

/// A printable phrase for each cost that grew beyond noise and by more than `limit` of itself: the total's, or that of
/// a function whose growth is not trifling beside the total.
[[nodiscard]] std::vector<std::string> regressions(const Comparison& comparison, double limit);

}  // namespace stacktap::report

// What stands out in a profile.
#pragma once

#include <string_view>
#include <vector>

#include "report/analysis/request.h"

namespace stacktap::report {

inline constexpr std::string_view kHardlyRan = "hardly_ran";

/// At most three, the most telling first. The profile's own code must be marked. `is_whole` says that no filter has
/// dropped samples, so that what the kernel counted is about the same work.
[[nodiscard]] std::vector<Finding> find_findings(const Profile& profile, Index event, bool is_whole);

}  // namespace stacktap::report

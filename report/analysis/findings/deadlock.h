// Threads that were found deadlocked. That matters whatever the event is.
#pragma once

#include <vector>

#include "report/analysis/request.h"

namespace stacktap::report {

/// One finding at most. The profile's own code must be marked.
[[nodiscard]] std::vector<Finding> find_deadlocks(const Profile& profile);

}  // namespace stacktap::report

// Tells an interpreter's own native frames from those of the code that it runs, or that it is embedded in.
#pragma once

#include <vector>

#include "report/model/profile.h"

namespace stacktap::report {

/// By function: whether it is part of an interpreter whose interpreted frames the profile has.
[[nodiscard]] std::vector<bool> interpreter_functions(const Profile& profile);

}  // namespace stacktap::report

// Tells the user's own functions from those of libraries, by module, source path and name.
#pragma once

#include <string>

#include "report/model/profile.h"

namespace stacktap::report {

/// Sets `Function::own` of every function: by whether `expression`, that of `--mine`, picks it, or else by a guess.
void mark_own_code(Profile& profile, const std::string& expression);

}  // namespace stacktap::report

// Names a recording again, from debug files that were not at hand when it was made.
#pragma once

#include "report/model/profile.h"

namespace stacktap::report {

/// Looks for each module that has a build id and no lines: in `--debug-dir`, on this system, and through debuginfod.
void name_from_debug_files(Profile& profile, const std::vector<std::string>& debug_directories);

}  // namespace stacktap::report

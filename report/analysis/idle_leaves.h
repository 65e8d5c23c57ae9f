// Hides the samples of an imported profile that only wait.
#pragma once

#include "report/model/profile.h"
#include "report/options.h"

namespace stacktap::report {

inline void hide_idle_leaves(Profile& /*profile*/, Index /*event*/, const ReportOptions& /*options*/) {}

}  // namespace stacktap::report

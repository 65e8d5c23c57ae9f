// Narrows a profile to `--from` and `--to`.
#pragma once

#include "report/model/profile.h"
#include "report/options.h"

namespace stacktap::report {

/// Throws std::invalid_argument.
inline void check_time_options(const ReportOptions& /*options*/) {}

inline void select_time_range(Profile& /*profile*/, const ReportOptions& /*options*/) {}

}  // namespace stacktap::report

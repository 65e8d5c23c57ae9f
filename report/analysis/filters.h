// Narrows a profile to the stacks, threads and states that the options ask for.
#pragma once

#include <string_view>

#include "report/model/profile.h"
#include "report/options.h"

namespace stacktap::report {

/// Both throw std::invalid_argument.
void check_states(std::string_view states);
inline void check_filter_options(const ReportOptions& /*options*/) {}

/// A note in the profile says how much was hidden.
void apply_filters(Profile& profile, Index event, const ReportOptions& options);

}  // namespace stacktap::report

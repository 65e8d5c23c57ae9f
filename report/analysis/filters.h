// Narrows a profile to the samples that the options ask for, before any view sees it.
#pragma once

#include <optional>

#include "report/model/profile.h"
#include "report/options.h"

namespace stacktap::report {

/// A copy of `profile` in which `event` keeps only those samples, with a note on what went; nullopt if the options
/// filter nothing. Throws std::runtime_error if the event lacks what they filter by.
[[nodiscard]] std::optional<Profile> apply_filters(const Profile& profile, Index event, const ReportOptions& options);

/// Throws std::invalid_argument unless `states` is a comma list of states and system calls.
void check_states(std::string_view states);

}  // namespace stacktap::report

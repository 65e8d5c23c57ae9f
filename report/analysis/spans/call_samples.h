// Ties samples to the calls in which they were taken, by thread and time.
#pragma once

#include <vector>

#include "report/model/profile.h"

namespace stacktap::report {

/// For each entry of the timeline, its call in `span`, or kNone.
[[nodiscard]] std::vector<Index> calls_of_samples(const Run& run, const Span& span);

/// `wall`, or else the first event that samples CPU time; kNone if there is neither.
[[nodiscard]] Index event_of_time(const Run& run);

/// By function: whether a span of this name is about it. Where functions of an interpreter have the name, only those.
[[nodiscard]] std::vector<bool> functions_named(const Profile& profile, std::string_view name);

[[nodiscard]] bool is_interpreted(const Function& function);

/// Outermost first, with those that are inlined.
[[nodiscard]] std::vector<Index> functions_of_stack(const Profile& profile, Index stack);

}  // namespace stacktap::report

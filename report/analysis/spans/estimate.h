// Calls as samples show them: a thread's unbroken run of samples inside a function.
#pragma once

#include <vector>

#include "report/model/profile.h"

namespace stacktap::report {

/// Calls that follow each other with no sample between them look like one, and most of those that are shorter than the
/// event's interval are missed. Those that are open at either end of the profile are left out. `named` is by function.
[[nodiscard]] std::vector<Call> estimate_calls(const Profile& profile, Index event, const std::vector<bool>& named);

/// For a span that was watched part of the time: only the runs that overlap no timed call, and that are too long to be
/// many short calls by chance.
[[nodiscard]] std::vector<Call> estimate_long_calls(const Profile& profile, Index event, const std::vector<bool>& named,
                                                    const Span& timed);

}  // namespace stacktap::report

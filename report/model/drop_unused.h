#pragma once

#include "report/model/profile.h"

namespace stacktap::report {

/// Removes the empty totals, which no entry of the timeline may refer to, and then the stacks, locations, threads
/// and processes that nothing refers to. A process that the activity lists stays. So do all functions, since what one
/// is called in a view depends on the others.
void drop_unused(Profile& profile);

}  // namespace stacktap::report

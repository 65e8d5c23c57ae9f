// The report of `stacktap stacks`: a profile whose `waits` have every thread once. Its own code must be marked.
#pragma once

#include <iosfwd>

#include "report/model/option_groups.h"
#include "report/model/profile.h"

namespace stacktap::report {

/// Of `filter`, only `thread` counts. A deadlock is shown whichever threads it picks.
void write_stacks_text(const Profile& profile, const TreeOptions& names, const FilterOptions& filter,
                       std::ostream& out);
void write_stacks_json(const Profile& profile, const TreeOptions& names, const FilterOptions& filter,
                       std::ostream& out);

}  // namespace stacktap::report

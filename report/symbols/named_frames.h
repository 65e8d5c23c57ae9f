// Turns the frames that a runtime has named into a Profile's functions and lines.
#pragma once

#include "report/symbols/code_tables.h"

namespace stacktap::report {

/// Fills those of `profile.locations` that have a function in `snapshot`, which lists them in the same order. Each
/// language gets a module, such as `[python]`. Inlined frames become part of their caller's location.
void add_named_frames(const Snapshot& snapshot, Profile& profile, CodeTables& tables);

}  // namespace stacktap::report

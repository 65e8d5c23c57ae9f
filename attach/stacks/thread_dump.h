// Looks once at every thread of some processes, from outside.
#pragma once

#include <sys/types.h>

#include <vector>

#include "report/model/profile.h"

namespace stacktap {

/// The profile's `waits` have each thread once. It also has the processes that hold a lock that one of them waits for.
/// Throws if one of `pids` cannot be read.
[[nodiscard]] report::Profile dump_threads(const std::vector<pid_t>& pids, bool with_children);

}  // namespace stacktap

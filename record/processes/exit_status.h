// How a process ended that is not this one's child.
#pragma once

#include <sys/types.h>

#include <optional>

#include "record/system/fd.h"

namespace stacktap {

/// As `wait` gives it, for a process whose pidfd has become readable. Before Linux 6.15, the kernel tells only until
/// the process is reaped.
[[nodiscard]] std::optional<int> exit_status_of(const Fd& pidfd, pid_t pid);

}  // namespace stacktap

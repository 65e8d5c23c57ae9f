// What stopping a thread does to the system call that it is in.
#pragma once

#include <sys/types.h>

#include "record/system/procfs.h"

namespace stacktap {

/// From least to most.
enum class StopEffect : std::uint8_t {
  none,            ///< The kernel goes on exactly where it was.
  restarts_timer,  ///< The call may fail with EINTR. Issued again, it waits its whole timeout once more.
  short_count,     ///< It returns what is done so far. The rest can be issued as a second call.
  unknown,         ///< Never stop it.
};

[[nodiscard]] StopEffect effect_of_stop(pid_t tid, const proc::BlockedAt& call);

/// Whether the call has put another signal mask in force, so that /proc does not show the thread's own.
[[nodiscard]] bool hides_signal_mask(const proc::BlockedAt& call);

/// Whether the call waits for a lock that glibc may be using for itself.
[[nodiscard]] bool waits_for_lock(const proc::BlockedAt& call);

}  // namespace stacktap

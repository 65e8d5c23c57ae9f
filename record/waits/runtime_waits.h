// The seam through which a language's runtime says what one of its threads waits for.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "record/waits/futex_wait.h"

namespace stacktap {

/// A thread that waits on a futex.
struct FutexSleeper {
  pid_t inner_tid;  ///< In the process's own PID namespace.
  const proc::BlockedAt& call;
  const FutexWait& futex;  ///< What it waits for, in the C library's terms.
};

struct RuntimeWait {
  std::string object;     ///< A phrase that starts with "the" or "a", as in `the GIL`.
  pid_t holder = 0;       ///< In the process's own PID namespace; 0 if unknown. See `tid_of_pthread`.
  bool is_timed = false;  ///< Whether the thread will give up. Only a wait that will not can be part of a deadlock.
  report::WaitKind kind = report::WaitKind::lock;
};

/// Returns nullopt for a wait that is not its runtime's. It is asked again to confirm a deadlock, so it reads the
/// holder anew each time.
using RuntimeWaits = std::function<std::optional<RuntimeWait>(const FutexSleeper&)>;

/// One for each runtime in `process`, which outlives them.
[[nodiscard]] std::vector<RuntimeWaits> runtime_waits_of(RemoteProcess& process);

}  // namespace stacktap

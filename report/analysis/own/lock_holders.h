// The own functions that held locks while others waited, from the event `lock:holders`.
#pragma once

#include <string>
#include <vector>

#include "report/analysis/function_names.h"
#include "report/analysis/weights.h"

namespace stacktap::report {

struct LockHolder {
  /// The innermost own function that is more than a wrapper of the lock; without one, the function that unlocks.
  Index function = kNone;
  SourceLine line;               ///< The heaviest.
  std::uint64_t waiting = 0;     ///< That it caused.
  Weights<std::string> by_lock;  ///< The same by lock, as `describe_labels` names it.
  Weights<Index> by_caller;      ///< The same by its nearest own caller, where it has one.
};

struct LockHolders {
  std::vector<LockHolder> holders;  ///< Heaviest first.
  std::uint64_t waiting = 0;        ///< Their sum.
};

/// Empty unless `event` is `lock`. The profile's own code must be marked.
[[nodiscard]] LockHolders find_lock_holders(const Profile& profile, Index event, const FunctionNames& names);

/// `queue (mutex)`, or `queue (mutex) +2` if it held others too. Any bytes.
[[nodiscard]] std::string describe_locks(const LockHolder& holder);

}  // namespace stacktap::report

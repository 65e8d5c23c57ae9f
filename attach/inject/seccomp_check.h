// Shows that a process's seccomp filters let the agent in, or says why that cannot be shown.
#pragma once

#include <optional>

#include "attach/inject/borrower.h"
#include "attach/inject/preflight.h"

namespace stacktap {

struct SeccompCheck {
  unsigned purposes;  ///< Of `seccomp::Purpose`.
  bool trusted;       ///< The user vouches that the filter lets the process start a child.
  bool may_probe;     ///< False to stop short of running anything in the process.
};

/// Root reads the filters and runs them on paper. Anyone else cannot read them, and has a short-lived child of the
/// process try each call instead, but only where there is evidence that the filter lets it have a child.
[[nodiscard]] std::optional<Obstacle> obstacle_in_seccomp(RemoteProcess& process, Borrower& borrower,
                                                          const SeccompCheck& check);

}  // namespace stacktap

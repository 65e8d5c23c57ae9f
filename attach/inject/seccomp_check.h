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

/// What decides whether a child of the process may try the agent's calls, and perhaps be killed for one.
struct TrialFacts {
  std::string kernel_release;
  std::string core_pattern;
  bool may_limit_core = true;  ///< The process's hard limit on core dumps is not 0.
  bool one_filter_set = true;  ///< All of its threads have the same filters.
  bool shown_to_clone = false;
  bool trusted = false;
};
[[nodiscard]] std::optional<Obstacle> obstacle_to_trial(const TrialFacts& facts);

/// Root reads the filters and runs them on paper. Anyone else cannot read them, and has a short-lived child of the
/// process try each call instead, but only where there is evidence that the filter lets it have a child.
[[nodiscard]] std::optional<Obstacle> obstacle_in_seccomp(RemoteProcess& process, Borrower& borrower,
                                                          const SeccompCheck& check);

}  // namespace stacktap

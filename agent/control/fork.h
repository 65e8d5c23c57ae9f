// Carries the agent into the child of a `fork`.
#pragma once

#include "agent/profile/profile.h"

namespace stacktap::agent {

/// `set_up_process`, and the fork handlers. Later calls do nothing.
bool set_up_agent() noexcept;

/// Whether a `clone` gives the child memory and descriptors of its own.
[[nodiscard]] bool is_like_fork(long clone_flags) noexcept;

/// For a child that was forked in a way that runs no fork handlers.
void enter_bare_child() noexcept;

/// Makes such a fork by `call()`, which returns what `fork` does.
template <class Call>
auto fork_without_handlers(Call call) {
  expect_forked_child();
  const auto child = call();
  if (child == 0) enter_bare_child();
  if (child < 0) forget_forked_child();
  return child;
}

}  // namespace stacktap::agent

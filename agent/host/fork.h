// Carries the agent into the child of a `fork`.
#pragma once

namespace stacktap::agent {

bool set_up_fork() noexcept;

}  // namespace stacktap::agent

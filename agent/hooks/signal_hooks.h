// Shows the program the signal actions, masks and stacks that it set, while the agent's stay in force.
#pragma once

#include <csignal>

namespace stacktap::agent {

// For the hook on `syscall`. Each returns 0 or `-errno`, as the kernel does.
long change_mask_directly(int how, const void* set, void* previous) noexcept;
long change_signal_stack(const stack_t* wanted, stack_t* previous) noexcept;

/// `rt_sigaction`. False if the call is left to the kernel.
bool change_action_directly(int signal, const void* action, void* previous) noexcept;

/// Call it with the result of a `signalfd`, which it returns.
long after_signalfd(const sigset_t* set, long result) noexcept;

/// In a child of `vfork` or `clone`: sets the mask that the program believes it has, once.
void reveal_mask_in_child() noexcept;

}  // namespace stacktap::agent

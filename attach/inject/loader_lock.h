// The dynamic loader's locks are not fair: a thread that takes one again at once keeps it from all who wait.
#pragma once

#include "attach/inject/trampoline.h"

namespace stacktap {

/// If `waiter` waits for such a lock, passes it down the line: each running holder is paused just after it lets go,
/// until the next has taken it. Use it inside `in_own_process`.
void make_way(RemoteProcess& process, const Trampoline& trampoline, pid_t waiter);

}  // namespace stacktap

// A crowd is a process with many runnable threads for each CPU. All that shares their CPUs gets only one thread's part.
#pragma once

#include <cstdint>

#include "core/protocol/protocol.h"
#include "record/system/signal_queue.h"

namespace stacktap {

/// About how much CPU time `pid` uses while each of its threads gets one turn; 0 unless it is a crowd.
[[nodiscard]] std::uint64_t round_of_crowd(pid_t pid);

/// The threads of `pid`, as many as fit.
[[nodiscard]] protocol::ThreadList inner_threads_of(pid_t pid);

/// Raises the caller's priority, if it may.
void get_ahead_of_crowd();

/// The kernel may share the CPUs out by session first. If that puts the caller in with a crowd, this returns in a child
/// with a session of its own. The parent passes `signals` on and exits as the child does; its death kills the child.
void leave_session_of_crowd(pid_t pid, const SignalQueue& signals);

}  // namespace stacktap

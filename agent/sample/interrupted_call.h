// A tick that comes in a system call is delivered on the way out, ahead of the signal that woke the thread, and the
// kernel ends the call by the first handler that it runs. This gives the call the ending that the program's signal
// would have. Async-signal-safe.
//
// `io_uring_enter` alone does the kernel's deferred work before it sleeps, so a tick's signal ends its wait. The first
// time, the thread is made to wait again. That restarts a timeout, so from then on it gets no tick in the kernel.
#pragma once

#include <csignal>

#include "agent/sample/kernel.h"
#include "agent/sample/thread_state.h"

namespace stacktap::agent {

/// Whether a pending signal that `blocked` lets through would end a sleeping call with EINTR. Block every signal first.
[[nodiscard]] bool would_be_interrupted(Mask blocked, bool obeys_restart_flag) noexcept;

/// For the signal of the thread's timer.
void repair_interrupted_call(ThreadState& thread, ucontext_t& context) noexcept;

}  // namespace stacktap::agent

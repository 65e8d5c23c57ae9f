// A stopped thread's whole state, as a frame that `rt_sigreturn` takes.
#pragma once

#include "attach/inject/trampoline.h"

namespace stacktap {

/// Writes it below the thread's stack pointer, and returns where it starts. It has no mask yet, and leaves the signal
/// stack as it is. A system call drops the SVE registers, so those of a thread that is at one are left out.
[[nodiscard]] Address push_frame(const RemoteProcess& process, const ThreadRegisters& registers);

}  // namespace stacktap

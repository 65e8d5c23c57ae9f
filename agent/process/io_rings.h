// A tick in the kernel ends a wait in `io_uring_enter`. Where a signal's frame has lost the ring's descriptor, that
// wait cannot be made again. So there, a process that has io_uring gets no ticks in the kernel. Elsewhere these do
// nothing.
#pragma once

namespace stacktap::agent {

/// Looks for a ring or liburing among the process's mappings. Call it before a profile arms any timer.
void look_for_io_rings() noexcept;

/// Call it before the program makes a ring. Async-signal-safe.
void expect_io_ring() noexcept;

}  // namespace stacktap::agent

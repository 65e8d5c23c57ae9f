// Finds the mutex that a thread waits for when the kernel has refused it.
//
// The kernel fails a request for a priority-inheriting mutex that would close a cycle, or whose holder has ended. glibc
// then waits for ever on a word of its own, and keeps no trace of the mutex.
#pragma once

#include "record/waits/futex_wait.h"

namespace stacktap {

/// Searches the process's memory. Sets the address and the holder of `wait`, to 0 unless only one mutex can be meant.
void find_refused_mutex(RemoteProcess& process, pid_t inner_tid, FutexWait& wait);

}  // namespace stacktap

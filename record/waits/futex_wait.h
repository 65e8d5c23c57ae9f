// Tells what a futex belongs to, from the call that waits on it and the memory around it. No symbol is needed.
#pragma once

#include <optional>

#include "record/remote/remote_process.h"
#include "report/model/thread_wait.h"

namespace stacktap {

struct FutexWait {
  report::WaitKind kind = report::WaitKind::futex;
  Address address = 0;   ///< Of the whole object, where its type is known.
  pid_t holder = 0;      ///< In the process's own PID namespace; 0 if unknown. For a join, the thread that must end.
  unsigned readers = 0;  ///< Of a rwlock that no writer has.
  bool is_timed = false;
  bool is_shared = false;       ///< Another process may hold it.
  bool is_foreign = false;      ///< The wait is not the C library's own, so the kind is a guess.
  bool is_handed_over = false;  ///< The kernel picks the next holder, as for a mutex that inherits priority.
  bool is_refused = false;      ///< The kernel found that a mutex can never be had, and glibc waits for ever elsewhere.
};

/// The call's number. For a timed wait that was stopped and goes on as `restart_syscall`, the first, if that can be
/// told.
[[nodiscard]] long original_call(const proc::BlockedAt& call, RemoteMemory& memory);

/// nullopt unless `call` waits on a futex.
[[nodiscard]] std::optional<FutexWait> read_futex_wait(const proc::BlockedAt& call, RemoteMemory& memory);

/// The id, in the process's own namespace, of the thread that a `pthread_t` of glibc's stands for; 0 if it is none.
[[nodiscard]] pid_t tid_of_pthread(Address thread, RemoteMemory& memory);

/// The module whose variables `address` is among, or null.
[[nodiscard]] RemoteModule* module_of_variable(RemoteProcess& process, Address address);

}  // namespace stacktap

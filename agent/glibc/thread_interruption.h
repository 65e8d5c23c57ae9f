// Ends another thread's system call with a signal that no program can see.
#pragma once

#include <sys/types.h>

#include "core/arch/native/machine.h"

namespace stacktap::agent {

/// Sends glibc's signal for credentials, whose handler ignores one that was queued. Keep this until the thread has
/// taken it: it stands in for that handler if the program has reset it.
class ThreadInterruption {
 public:
  explicit ThreadInterruption(pid_t tid) noexcept;
  ~ThreadInterruption();
  ThreadInterruption(const ThreadInterruption&) = delete;
  ThreadInterruption& operator=(const ThreadInterruption&) = delete;

 private:
  KernelAction installed_{};
};

}  // namespace stacktap::agent

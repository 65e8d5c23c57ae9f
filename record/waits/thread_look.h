// One look at a thread from outside.
#pragma once

#include <optional>
#include <vector>

#include "record/remote/remote_process.h"
#include "report/model/thread_wait.h"

namespace stacktap {

struct ThreadId {
  pid_t pid = 0;
  pid_t tid = 0;

  auto operator<=>(const ThreadId&) const = default;
};

struct ThreadLook {
  ThreadId thread;
  std::uint64_t turns = 0;              ///< On a CPU, before the look.
  std::optional<proc::BlockedAt> call;  ///< nullopt if it runs, has ended or may not be read.
  report::ThreadWait wait;              ///< Its `state` is empty if the thread has ended.
  Address address = 0;                  ///< Of the object, if that is in memory.

  /// Who could end the wait: one thread, or any thread of these processes. Both are empty if that is not certain.
  ThreadId holder;
  std::vector<pid_t> holding_processes;
  bool has_holder_ended = false;
  /// Only another thread of its process can wake it, so it cannot be the first to act.
  bool is_passive = false;
};

}  // namespace stacktap

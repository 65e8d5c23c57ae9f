// Says what a thread of another process waits for, and who holds that. It only reads: no thread is stopped or woken.
#pragma once

#include <map>
#include <memory>

#include "record/waits/descriptors.h"
#include "record/waits/runtime_waits.h"
#include "record/waits/thread_look.h"

namespace stacktap {

/// It keeps each process's modules, and who has which file open. So it serves one round of looks.
class WaitFinder {
 public:
  enum class Detail : std::uint8_t {
    holders,  ///< Only waits that can be part of a deadlock.
    all,
  };

  /// Holders of files are searched for among `processes`, or among all if that is empty.
  explicit WaitFinder(Detail detail, std::vector<pid_t> processes = {})
      : detail_(detail), descriptors_(std::move(processes)) {}

  [[nodiscard]] ThreadLook look(ThreadId thread);

 private:
  struct Process {
    explicit Process(pid_t pid);

    /// The id here of the living thread that the process knows as `inner_tid`; 0 if it has none.
    [[nodiscard]] pid_t find_thread(pid_t inner_tid);

    RemoteProcess remote;
    bool in_other_namespace;
    std::optional<std::vector<RuntimeWaits>> runtimes;
    std::map<pid_t, pid_t> outer_tids;
  };

  /// Null if it may not be read.
  [[nodiscard]] Process* open(pid_t pid);
  void describe_futex(Process& process, FutexWait futex, ThreadLook& look);
  static void find_holder(Process& process, const FutexWait& futex, ThreadLook& look);

  Detail detail_;
  Descriptors descriptors_;
  std::map<pid_t, std::unique_ptr<Process>> processes_;
};

}  // namespace stacktap

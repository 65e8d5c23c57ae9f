// Follows the processes that have joined a store, from outside: their ids here, their CPU time, their end.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/store/store.h"
#include "record/system/fd.h"

namespace stacktap {

struct TrackedProcess {
  pid_t pid = 0;  ///< In the recorder's namespace; 0 if it ended before it was seen.
  pid_t inner_pid = 0;
  bool in_other_namespace = false;
  std::string name;
  std::uint64_t first_seen = 0;
  std::uint64_t cpu_at_start = 0;
  std::uint64_t cpu = 0;       ///< The latest reading of its CPU clock.
  std::uint64_t last_ran = 0;  ///< When that was last seen to advance.
  Fd handle;                   ///< A pidfd, while it lives.
  clockid_t clock = 0;
  std::uint64_t ended_at = 0;  ///< When it was seen to have ended.
  std::optional<int> status;   ///< As `wait` gives it, if the kernel told.
};

class TrackedProcesses {
 public:
  explicit TrackedProcesses(const store::Store& store) : store_(store), processes_(1) {}

  /// Takes in new processes, and reads the clocks of the living.
  void update();

  /// Indexed by the store's ids. An entry whose record is not whole yet is empty.
  [[nodiscard]] const std::vector<TrackedProcess>& all() const { return processes_; }
  [[nodiscard]] const TrackedProcess* find(store::Id id) const {
    return id < processes_.size() ? &processes_[id] : nullptr;
  }

  /// By pid.
  [[nodiscard]] const std::map<pid_t, store::Id>& living() const { return living_; }

  /// What a process has used while it was profiled.
  [[nodiscard]] std::uint64_t cpu_used(store::Id id) const;

  /// A thread's id here, or 0.
  [[nodiscard]] pid_t find_thread(store::Id process, pid_t inner_tid);

 private:
  bool take_in(store::Id id);
  void forget(store::Id id);

  const store::Store& store_;
  std::vector<TrackedProcess> processes_;
  std::vector<store::Id> unfinished_;
  std::map<pid_t, store::Id> living_;
  std::map<store::Id, std::map<pid_t, pid_t>> outer_tids_;
};

}  // namespace stacktap

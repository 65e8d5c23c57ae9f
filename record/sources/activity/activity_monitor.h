// Reads what the kernel counts for the targets and their machine, from outside, within a budget of CPU time.
#pragma once

#include <list>

#include "record/sources/activity/machine_counters.h"
#include "record/sources/activity/process_activity.h"
#include "report/model/run.h"

namespace stacktap {

/// Times are on CLOCK_MONOTONIC.
class ActivityMonitor {
 public:
  ActivityMonitor(const store::Store& store, const TrackedProcesses& tracked) : store_(store), tracked_(tracked) {}

  /// Call it after each update of the tracked processes. It reads counters only when they are due.
  void update();
  /// Reads every counter now.
  void catch_up();
  /// A child of the recorder was reaped.
  void note_exit(pid_t pid, int status) { reaped_[pid] = status; }

  /// Gives `run`, which starts at `since` and has its duration, the activity of that span.
  void fill(report::Run& run, std::uint64_t since) const;
  void forget_before(std::uint64_t time) { log_.forget_before(time); }

 private:
  void take_in_processes();
  void finish_processes(bool is_last_chance);
  void read_processes(bool sweeps_all);

  const store::Store& store_;
  const TrackedProcesses& tracked_;
  UsageLog log_;
  MachineCounters machine_{log_};
  std::list<ProcessActivity> processes_;
  std::vector<store::Id> unfinished_;  ///< Images whose records are not whole yet.
  store::Id next_image_ = 1;
  std::map<pid_t, int> reaped_;
  bool counts_delays_ = false;
  std::uint64_t next_round_ = 0;
  std::uint64_t next_sweep_ = 0;
  std::uint64_t next_machine_reading_ = 0;
};

}  // namespace stacktap

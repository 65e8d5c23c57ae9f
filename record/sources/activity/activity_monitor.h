// Reads what the kernel counts for the targets and their machine, from outside, within a budget of CPU time.
#pragma once

#include <list>

#include "record/sources/activity/machine_counters.h"
#include "record/sources/activity/process_activity.h"
#include "record/sources/source.h"

namespace stacktap {

class ActivityMonitor final : public Source {
 public:
  explicit ActivityMonitor(const Targets& targets) : store_(targets.store), tracked_(targets.processes) {}

  /// Reads counters only when they are due.
  void update() override;
  void catch_up() override;
  /// Also adds the page faults that perf events have missed: those in system calls, and of a thread's first moments.
  void fill(SnapshotBuilder& part) override;
  void forget_part() override { log_.forget_all(); }
  void forget_period(std::uint64_t time) override { log_.forget_before(time); }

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
  bool counts_delays_ = false;
  std::uint64_t next_round_ = 0;
  std::uint64_t next_sweep_ = 0;
  std::uint64_t next_machine_reading_ = 0;
};

}  // namespace stacktap

// Follows one process's counters, through any `exec`, and logs them by thread.
#pragma once

#include <map>
#include <vector>

#include "record/processes/tracked_processes.h"
#include "record/sources/activity/task_counters.h"
#include "record/sources/activity/usage_log.h"

namespace stacktap {

/// A round is `read_busy_threads`, perhaps `sweep`, and `log_threads`. The process's CPU clock tells whether any
/// other thread has run, so idle threads cost nothing.
class ProcessActivity {
 public:
  ProcessActivity(const store::Store& store, const TrackedProcesses& tracked, UsageLog& log, store::Id image);

  /// Takes in `image` if an `exec` in this process made it.
  bool continue_as(store::Id image);

  void read_busy_threads(bool counts_delays);
  /// Whether the process has used CPU time that no thread read so far accounts for.
  [[nodiscard]] bool needs_sweep() const { return cpu_used() > counted_[report::Metric::cpu]; }
  /// Reads every thread, and gives the process what none of them accounts for.
  void sweep(bool counts_delays);
  void log_threads();
  /// Gives an empty usage to each thread that has none in this period, so that a report knows of it.
  void log_idle_threads(std::uint64_t end);

  [[nodiscard]] pid_t pid() const { return image().pid; }
  [[nodiscard]] bool was_born_in_profile() const { return born_in_profile_; }
  [[nodiscard]] bool is_gone() const { return !image().handle; }
  [[nodiscard]] bool is_in_exec() const { return record().replaced != 0; }
  [[nodiscard]] bool is_exiting() const { return record().exit.time != 0; }
  /// Takes the last readings.
  void finish(bool counts_delays);

 private:
  struct WatchedThread {
    std::uint32_t id = 0;
    report::ThreadLife life;
    std::optional<report::Counts> latest;  ///< Since the thread began.
    report::Counts unlogged;
    std::uint64_t logged_until = 0;
    std::uint64_t listed_at = 0;  ///< The end of its latest usage.
    bool gone = false;
  };

  [[nodiscard]] const TrackedProcess& image() const { return *tracked_.find(images_.back()); }
  [[nodiscard]] const store::ProcessRecord& record() const { return store_.processes()[images_.back()]; }
  [[nodiscard]] std::uint64_t cpu_used() const;
  void start_from_now();
  WatchedThread& watch(pid_t tid);
  void read(pid_t tid, WatchedThread& thread, bool counts_delays);
  /// Returns whether the I/O is the process's own.
  bool read_whole_process();
  void log(WatchedThread& thread, std::uint64_t end);
  void log_rest(std::uint64_t start, std::uint64_t end);
  void log_final_counts(std::uint64_t end);

  const store::Store& store_;
  const TrackedProcesses& tracked_;
  UsageLog& log_;
  std::uint32_t id_;
  std::vector<store::Id> images_;
  bool born_in_profile_;
  std::map<pid_t, WatchedThread> threads_;
  std::map<pid_t, std::uint64_t> busy_;  ///< When each thread that ran lately was last seen to.
  ProcessCounters latest_;
  report::Counts whole_;    ///< At least this much is the process's own, within the profile.
  report::Counts counted_;  ///< What has gone to a thread or to the process so far.
  std::uint64_t start_;
  std::uint64_t counted_until_;  ///< All that the process used before this has been counted.
  std::uint64_t read_at_ = 0;
  std::uint64_t cpu_at_round_ = 0;
};

}  // namespace stacktap

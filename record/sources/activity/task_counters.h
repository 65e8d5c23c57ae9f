// The kernel's counters for a thread or a process, since it began.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "report/model/activity.h"

namespace stacktap {

struct TaskCounters {
  report::Counts counts;
  report::KnownMetrics known;
  std::string name;
  pid_t inner_id = 0;  ///< In the innermost PID namespace.

  void set(report::Metric metric, std::uint64_t value) {
    counts[metric] = value;
    known.set(bit_of(metric));
  }
};

/// The files of /proc/PID/task/TID. One that could not be read is empty.
struct ThreadFiles {
  std::string schedstat;
  std::string stat;
  std::string status;
  std::string io;
};

/// nullopt if the thread is gone. The kernel counts waits for I/O only with `counts_delays`.
[[nodiscard]] std::optional<TaskCounters> parse_thread_counters(const ThreadFiles& files, bool counts_delays);

/// Reads one file, and then the others only if the thread has run since it had used `cpu`. If it has not, or is gone,
/// the result is empty, and `gone` says which.
struct ThreadReading {
  std::optional<TaskCounters> counters;
  bool gone = false;
};
[[nodiscard]] ThreadReading read_thread(pid_t pid, pid_t tid, std::optional<std::uint64_t> cpu, bool counts_delays);

/// Faults, user and system time and I/O, with those of threads that have ended. The kernel adds a child's I/O when it
/// is reaped, which shows in the children's faults; those are read before and after the I/O.
struct ProcessCounters {
  report::Counts counts;
  std::uint64_t child_faults_before = 0;
  std::uint64_t child_faults_after = 0;
};
[[nodiscard]] std::optional<ProcessCounters> read_process(pid_t pid);

}  // namespace stacktap

// The kernel's counters for each CPU of the machine, and for the cgroup of a process.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <string_view>

#include "record/sources/activity/usage_log.h"

namespace stacktap {

struct CpuCounters {
  std::map<std::uint32_t, report::Counts> by_cpu;
  report::KnownMetrics known;
};
/// From the text of /proc/stat and /proc/interrupts.
[[nodiscard]] CpuCounters parse_cpu_counters(std::string_view stat, std::string_view interrupts);

/// The file `name` that has a line for `key`, in the `controller` cgroup of a process or the nearest above it; empty if
/// there is none. `cgroups` is the text of /proc/PID/cgroup, and `mounts` that of /proc/self/mountinfo.
[[nodiscard]] std::string find_cgroup_file(std::string_view cgroups, std::string_view mounts,
                                           std::string_view controller, std::string_view name, std::string_view key);

class MachineCounters {
 public:
  /// Counts from now.
  explicit MachineCounters(UsageLog& log);

  /// Counts for the cgroup of `pid` from now. Only the first call has an effect.
  void follow_cgroup_of(pid_t pid);
  /// Logs what was counted since the last call.
  void read();

  [[nodiscard]] const report::Machine& machine() const { return machine_; }

 private:
  [[nodiscard]] report::Counts read_cgroup();

  UsageLog& log_;
  report::Machine machine_;
  CpuCounters cpus_;
  std::uint64_t read_at_;
  bool follows_cgroup_ = false;
  std::string throttling_file_;
  std::string oom_file_;
  report::Counts cgroup_;
};

}  // namespace stacktap

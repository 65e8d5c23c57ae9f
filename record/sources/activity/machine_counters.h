// The kernel's counters for each CPU of the machine, and for the cgroup of a process.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "record/sources/activity/cgroup_counters.h"
#include "record/sources/activity/usage_log.h"

namespace stacktap {

struct CpuCounters {
  std::map<std::uint32_t, report::Counts> by_cpu;
  report::KnownMetrics known;
};
/// From the text of /proc/stat and /proc/interrupts.
[[nodiscard]] CpuCounters parse_cpu_counters(std::string_view stat, std::string_view interrupts);

class MachineCounters {
 public:
  /// Counts from now.
  explicit MachineCounters(UsageLog& log);

  /// Counts for the cgroup of `pid` too, from now.
  void follow_cgroup_of(pid_t pid);
  /// Logs what was counted since the last call.
  void read();

  [[nodiscard]] const report::Machine& machine() const { return machine_; }

 private:
  UsageLog& log_;
  report::Machine machine_;
  CpuCounters cpus_;
  std::uint64_t read_at_;
  CgroupCounters cgroups_;
  std::set<std::string> followed_;
};

}  // namespace stacktap

// The kernel's counters for the cgroups of processes: throttling, and kills for lack of memory.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "report/model/activity.h"

namespace stacktap {

class CgroupCounters {
 public:
  /// Counts for a process's cgroup too, from now. `cgroups` is the text of /proc/PID/cgroup, and `mounts` that of
  /// /proc/self/mountinfo.
  void follow(std::string_view cgroups, std::string_view mounts);

  /// What was counted since the last call. A limit throttles all the cgroups below it, but is counted only where it is
  /// set, and two limits may throttle at once. So this is the most that any cgroup up to the root has counted.
  [[nodiscard]] report::Counts read();

  [[nodiscard]] const report::KnownMetrics& known() const { return known_; }

 private:
  bool follow_file(const std::string& file, std::string_view key);
  [[nodiscard]] report::Counts read_file(const std::string& file);

  std::map<std::string, report::Counts> latest_;  ///< By file.
  report::KnownMetrics known_;
};

}  // namespace stacktap

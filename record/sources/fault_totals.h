// The page faults that the kernel has counted for the targets. Perf events miss those that a system call takes, and
// those of a thread's first moments; the difference is reported as unsampled.
#pragma once

#include <map>

#include "record/processes/tracked_processes.h"

namespace stacktap {

class FaultTotals {
 public:
  FaultTotals(const Plan& plan, const TrackedProcesses& processes);

  /// For a process whose earlier faults are no part of the profile.
  void start_from_now(pid_t pid);
  void update();

  /// 0 for an event that counts no faults.
  [[nodiscard]] std::uint64_t total(Event event) const;

 private:
  struct Faults {
    std::uint64_t minor = 0;
    std::uint64_t major = 0;
  };
  [[nodiscard]] static std::optional<Faults> faults_of(pid_t pid);

  const TrackedProcesses& processes_;
  bool wanted_;
  std::map<pid_t, Faults> latest_;
  Faults sum_;
};

}  // namespace stacktap

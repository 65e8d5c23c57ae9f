// What the kernel counted over a whole run.
#pragma once

#include <string_view>

#include "report/model/activity.h"

namespace stacktap::report {

/// The name that the agent gives its own thread.
inline constexpr std::string_view kAgentThread = "stacktap-agent";

struct KernelCounts {
  Counts program;  ///< Of all its threads but the agent's.
  std::uint64_t agent_time = 0;
  Counts cgroup;
  Counts machine;
  std::uint64_t machine_time = 0;  ///< The time that `machine` covers, summed over the CPUs.
};

[[nodiscard]] inline KernelCounts add_up(const Activity& activity) {
  KernelCounts sums;
  for (const Usage& usage : activity.usages) {
    if (usage.subject == Subject::cpu) {
      sums.machine += usage.counts;
      sums.machine_time += usage.end - usage.start;
    } else if (usage.subject == Subject::cgroup) {
      sums.cgroup += usage.counts;
    } else if (usage.subject == Subject::thread && activity.threads[usage.id].name == kAgentThread) {
      sums.agent_time += usage.counts[Metric::cpu];
    } else {
      sums.program += usage.counts;
      sums.agent_time += usage.counts[Metric::agent_time];
    }
  }
  return sums;
}

}  // namespace stacktap::report

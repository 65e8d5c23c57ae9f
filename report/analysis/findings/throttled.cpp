// The cgroup's CPU limit held the program back.
#include <fmt/core.h>

#include "report/analysis/findings/rules.h"
#include "report/text/quantities.h"

namespace stacktap::report::rules {

std::string throttled(const Evidence& evidence) {
  const Counts& cgroup = evidence.counts.cgroup;
  if (!was_throttled(evidence)) return "";
  return fmt::format(
      "Its cgroup hit its CPU limit in {}, and was throttled for {}. Raise the limit, or see when with -o activity "
      "--step 1s.",
      format_count(cgroup[Metric::throttles], "period"), format_duration(cgroup[Metric::throttled_time]));
}

bool was_throttled(const Evidence& evidence) {
  constexpr double kLeastCores = 0.05;
  return evidence.cores(evidence.counts.cgroup[Metric::throttled_time]) >= kLeastCores;
}

}  // namespace stacktap::report::rules

// The program wanted more CPU time than it got.
#include <fmt/core.h>

#include "report/analysis/findings/rules.h"
#include "report/text/quantities.h"

namespace stacktap::report::rules {

std::string cpu_wait(const Evidence& evidence) {
  constexpr double kLeastShareOfWanted = 0.3;
  const KernelCounts& counts = evidence.counts;
  const std::uint64_t got = counts.program[Metric::cpu];
  const std::uint64_t wanted = got + counts.program[Metric::queued];
  if (share(wanted - got, wanted) < kLeastShareOfWanted || wanted < kLeastJudgedTime || was_throttled(evidence))
    return "";
  const std::string machine =
      counts.machine_time == 0
          ? ""
          : fmt::format("; the machine has {}, {} idle",
                        format_count(evidence.profile.run.activity.machine.cpus, "CPU"),
                        whole_percent(std::min(share(counts.machine[Metric::idle], counts.machine_time), 1.0)));
  return fmt::format("It wanted {:.2f} cores and got {:.2f}{}. -o activity shows which threads waited for a CPU.",
                     evidence.cores(wanted), evidence.cores(got), machine);
}

}  // namespace stacktap::report::rules

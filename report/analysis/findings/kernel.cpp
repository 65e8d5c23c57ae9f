// Much of the time is in the kernel: in which system calls, or in page faults, and for whom.
#include <fmt/core.h>

#include "report/analysis/findings/rules.h"
#include "report/model/labels.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"

namespace stacktap::report::rules {

std::string kernel(const Evidence& evidence) {
  constexpr double kLeastShare = 0.25;
  constexpr std::uint64_t kLeastTime = 100'000'000;  // Ten of the ticks in which it is counted.
  constexpr double kLeastShareOfSecond = 0.1;
  const Counts& counts = evidence.counts.program;
  const std::uint64_t system = counts[Metric::system_time];
  const std::uint64_t user = counts[Metric::user_time];
  if (system < kLeastTime || share(system, system + user) < kLeastShare) return "";

  std::map<std::string_view, Blame> by_call;
  for (const Total& total : evidence.running) {
    const std::string_view call = label_of(evidence.profile.run, total.labels, kCallLabel);
    if (!call.empty()) by_call[call].add(evidence.calls[total.stack], total.weight);
  }
  std::vector<std::pair<std::string_view, Blame>> calls(by_call.begin(), by_call.end());
  std::ranges::stable_sort(calls, std::greater(), [](const auto& call) { return call.second.weight; });
  std::vector<std::string> causes;
  for (const auto& [call, blame] : calls) {
    const double part = share(blame.weight, evidence.cpu.weight);
    if (causes.size() == 2 || (!causes.empty() && part < kLeastShareOfSecond)) break;
    std::string name = printable(call) + (call == kUnknownCall ? "s" : "");
    if (call == kPageFaultCall) name = format_count(counts[Metric::minor_faults] + counts[Metric::major_faults], call);
    causes.push_back(fmt::format("{} in {}{}", whole_percent(part), name, blame.describe(evidence.profile)));
  }
  return fmt::format("{} of the CPU time is in the kernel ({} system, {} user){}{}. {}",
                     whole_percent(share(system, system + user)), format_duration(system), format_duration(user),
                     causes.empty() ? "" : ": ", join(causes, "; "),
                     causes.empty() ? "-o activity --wide counts page faults and I/O." : "-o breakdown lists all.");
}

}  // namespace stacktap::report::rules

// One function holds a lock for much of the time that others wait.
#include <fmt/core.h>

#include "report/analysis/breakdown.h"
#include "report/analysis/findings/rules.h"
#include "report/analysis/own/lock_holders.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/text/short_name.h"

namespace stacktap::report::rules {

std::string lock_holder(const Evidence& evidence) {
  constexpr double kLeastWaitingThreads = 0.05;
  constexpr double kLeastShareOfWaiting = 0.25;
  constexpr std::size_t kLockWidth = 40;
  const Profile& profile = evidence.profile;
  const LockHolders all = find_lock_holders(profile, evidence.event, FunctionNames(profile, {}));
  if (all.holders.empty()) return "";
  const LockHolder& first = all.holders.front();
  std::uint64_t waiting = 0;
  for (const Breakdown::Row& row : break_down(profile.run, evidence.event).rows)
    waiting += first.by_lock.contains(row.text) ? row.cost.weight : 0;
  if (evidence.cores(first.waiting) < kLeastWaitingThreads || share(first.waiting, waiting) < kLeastShareOfWaiting)
    return "";
  std::string caller;
  if (first.by_caller.size() > 1) {
    const auto [function, weight] = heaviest_first(first.by_caller).front();
    caller = fmt::format(", and {} when called from {}", whole_percent(share(weight, all.waiting)),
                         describe_function(profile, function, {}));
  }
  return fmt::format("{} held {} while others waited for {}: {} of the blame{}. -e lock:holders shows the stacks.",
                     describe_function(profile, first.function, first.line),
                     short_name(printable(describe_locks(first)), kLockWidth), format_duration(first.waiting),
                     whole_percent(share(first.waiting, all.waiting)), caller);
}

}  // namespace stacktap::report::rules

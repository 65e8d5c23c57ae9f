#include "report/analysis/filters/idle_leaves.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/model/cost.h"
#include "report/model/imported.h"
#include "report/text/quantities.h"

namespace stacktap::report {
namespace {

/// Each also has a `_nocancel` form.
constexpr auto kWaitingCalls = std::to_array<std::string_view>({
    "__psynch_cvwait",
    "__pselect",
    "__select",
    "__semwait_signal",
    "__ulock_wait",
    "__ulock_wait2",
    "__wait4",
    "__waitid",
    "__workq_kernreturn",
    "kevent",
    "kevent64",
    "kevent_id",
    "kevent_qos",
    "mach_msg_trap",
    "mach_msg_overwrite_trap",
    "mach_msg2_trap",
    "read",
    "__read",
    "semaphore_wait_trap",
    "semaphore_wait_signal_trap",
    "semaphore_timedwait_trap",
    "semaphore_timedwait_signal_trap",
});

/// A program's own `read` is work.
bool only_waits(const Profile& profile, const Function& function) {
  constexpr std::string_view kNoCancel = "_nocancel";
  std::string_view name = function.name;
  if (name.ends_with(kNoCancel)) name.remove_suffix(kNoCancel.size());
  const std::string_view module = module_name(profile, function.module);
  const bool is_system = module.empty() || module.starts_with("libsystem") || module.starts_with("libSystem");
  return (is_system || name != "read") && std::ranges::count(kWaitingCalls, name) > 0;
}

}  // namespace

void hide_idle_leaves(Profile& profile, Index event) {
  Run& run = profile.run;
  if (!run.events[event].source.starts_with(kFromMacosSample)) return;
  Cost all;
  Cost hidden;
  // An emptied total keeps its place, and so any index of it stays right.
  for (Total& total : run.totals) {
    if (total.event != event) continue;
    all += {total.samples, total.weight};
    if (total.stack == kNone) continue;
    const Location& leaf = profile.locations[run.stacks[total.stack].location];
    if (!only_waits(profile, profile.functions[leaf.functions.front()])) continue;
    hidden += {std::exchange(total.samples, 0), std::exchange(total.weight, 0)};
  }
  if (hidden.empty()) return;
  run.notes.insert(
      run.notes.begin(),
      fmt::format("Hidden: {} of {} ({}) whose leaf only waits. --show-idle keeps them.", format_count(hidden.samples),
                  format_count(all.samples, "sample"), format_share(share(hidden.samples, all.samples))));
}

}  // namespace stacktap::report

#include "report/analysis/findings/deadlock.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "report/analysis/stuck/thread_waits.h"
#include "report/text/layout.h"
#include "report/text/quantities.h"

namespace stacktap::report {

std::vector<Finding> find_deadlocks(const Profile& profile) {
  constexpr std::size_t kMostTold = 2;
  const ThreadWaits waits(profile);
  const auto cycles = waits.cycles();
  const auto abandoned = waits.abandoned();
  if (cycles.empty() && abandoned.empty()) return {};
  const ThreadWaits::Threads told = cycles.empty() ? ThreadWaits::Threads{abandoned[0][0]} : cycles[0];
  std::vector<std::string> parts;
  for (const WaitingThread* thread : std::span(told).first(std::min(told.size(), kMostTold))) {
    parts.push_back(fmt::format("{}{} {}", waits.describe_thread(thread->tid), waits.describe_place(*thread),
                                waits.describe_wait(*thread)));
  }
  if (told.size() > kMostTold) parts.push_back(fmt::format("and so on, in a cycle of {} threads", told.size()));
  const std::size_t others = cycles.size() + abandoned.size() - 1;
  const auto own = std::ranges::max(told, {}, &WaitingThread::pid);
  return {{"deadlock", fmt::format("Deadlock{}: {}. `stacktap stacks {}` shows every thread.",
                                   others == 0 ? "" : fmt::format(" (1 of {})", format_count(others + 1)),
                                   join(parts, "; "), own->pid)}};
}

}  // namespace stacktap::report

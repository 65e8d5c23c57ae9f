#include "report/analysis/own/lock_holders.h"

#include <fmt/core.h>

#include "report/analysis/breakdown.h"
#include "report/analysis/frame_filter.h"
#include "report/analysis/own/own_caller.h"
#include "report/model/labels.h"
#include "report/text/function_name.h"

namespace stacktap::report {
namespace {

using HolderFrame = std::pair<Index, SourceLine>;

/// A program's own `Mutex::Unlock` or `~ScopedLock` is in every holder's stack, and is not the code to change.
bool wraps_lock(const Function& function) {
  static const Pattern kWrappers(
      R"((?i)(^|::)(un)?lock(_?shared)?$|(mutex|mtx|rw_?lock|sem|cond|condvar|condition|monitor|lock)(::|_)*)"
      R"((rd|wr|read|write)?_?(un_?lock|lock|release|leave|exit|post|(timed_?)?wait)\w*$|~\w*(lock|guard)\w*$)",
      "");
  return kWrappers.found_in(plain_name(function.name));
}

HolderFrame holder_in(const Profile& profile, Index stack, const std::vector<bool>& is_holder) {
  const Location& leaf = profile.locations[profile.run.stacks[stack].location];
  for (Index node = stack; node != kNone; node = profile.run.stacks[node].parent) {
    const Location& location = profile.locations[profile.run.stacks[node].location];
    for (std::size_t frame = 0; frame < location.functions.size(); ++frame) {
      if (is_holder[location.functions[frame]]) return {location.functions[frame], line_of(location, frame)};
    }
  }
  return {leaf.functions.back(), line_of(leaf, leaf.functions.size() - 1)};
}

}  // namespace

LockHolders find_lock_holders(const Profile& profile, Index event, const FunctionNames& names) {
  const Run& run = profile.run;
  if (run.events[event].name != "lock") return {};
  std::vector<bool> is_holder;
  for (const Function& function : profile.functions) is_holder.push_back(function.own && !wraps_lock(function));
  std::map<Index, std::pair<LockHolder, Weights<SourceLine>>> by_function;
  LockHolders all;
  for (const Total& total : run.totals) {
    if (run.events[total.event].name != kLockHolders || total.stack == kNone) continue;
    const auto [function, line] = holder_in(profile, total.stack, is_holder);
    auto& [holder, lines] = by_function[names.first_of(function)];
    holder.waiting += total.weight;
    holder.by_lock[describe_labels(run, total.labels)] += total.weight;
    if (const Index caller = own_caller(profile, total.stack, function); caller != kNone)
      holder.by_caller[names.first_of(caller)] += total.weight;
    lines[line] += total.weight;
    all.waiting += total.weight;
  }
  for (auto& [function, tally] : by_function) {
    tally.first.function = function;
    tally.first.line = heaviest_or(tally.second, SourceLine());
    all.holders.push_back(std::move(tally.first));
  }
  std::ranges::stable_sort(all.holders, std::greater(), &LockHolder::waiting);
  return all;
}

std::string describe_locks(const LockHolder& holder) {
  const Weights<std::string>& locks = holder.by_lock;
  const std::string heaviest = heaviest_or(locks, std::string());
  return locks.size() > 1 ? fmt::format("{} +{}", heaviest, locks.size() - 1) : heaviest;
}

}  // namespace stacktap::report

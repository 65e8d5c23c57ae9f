#include "report/analysis/filters/filters.h"

#include <fmt/core.h>

#include <array>
#include <map>
#include <set>

#include "core/options/plan.h"
#include "report/analysis/frame_filter.h"
#include "report/model/cost.h"
#include "report/model/labels.h"
#include "report/model/thread_wait.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"

namespace stacktap::report {
namespace {

using Keep = std::vector<bool>;  ///< By total.

constexpr std::string_view kInCall = "sleeping:";

bool lists(std::string_view list, std::string_view item) {
  while (!list.empty()) {
    if (take_item(list, ',') == item) return true;
  }
  return false;
}

void keep_states(const Run& run, Index event, std::string_view states, Keep& keep) {
  for (std::size_t i = 0; i < run.totals.size(); ++i) {
    if (run.totals[i].event != event) continue;
    std::string_view call = label_of(run, run.totals[i].labels, kCallLabel);
    const std::string_view state = label_of(run, run.totals[i].labels, kStateLabel);
    const bool by_call = state == kSleeping && lists(states, std::string(kInCall).append(take_item(call, ' ')));
    keep[i] = keep[i] && (lists(states, state) || by_call);
  }
}

/// A thread is idle if nearly all its time is sleep in calls that wait for something to do, and it never slept with
/// a lock that others wanted. Returns how many are.
std::size_t drop_idle_threads(const Run& run, Index event, Keep& keep) {
  constexpr double kMostOtherShare = 0.01;
  constexpr std::string_view kWaitsForWork =
      "futex,futex_waitv,epoll_wait,epoll_pwait,epoll_pwait2,poll,ppoll,select,pselect6,accept,accept4,read,readv,"
      "recvfrom,recvmsg,recvmmsg,msgrcv,mq_timedreceive,io_getevents,io_uring_enter,nanosleep,clock_nanosleep,"
      "restart_syscall,pause,rt_sigsuspend,rt_sigtimedwait,wait4,waitid,semop,semtimedop,";
  const bool has_lock_waits = std::ranges::any_of(run.totals, [&](const Total& total) {
    return lists("futex (lock),flock,fcntl", label_of(run, total.labels, kCallLabel));
  });
  std::set<Index> holders;
  std::vector<std::array<std::uint64_t, 2>> waiting_and_all(run.threads.size());
  for (const Total& total : run.totals) {
    if (total.event != event || total.thread == kNone) continue;
    const std::string_view call = label_of(run, total.labels, kCallLabel);
    const std::string_view holds = label_of(run, total.labels, kHoldsLabel);
    const bool waits = label_of(run, total.labels, kStateLabel) == kSleeping &&
                       (call.empty() || lists(kWaitsForWork, call)) &&
                       (holds.empty() || (holds == kMayHold && !has_lock_waits));
    if (holds == kSurelyHolds) holders.insert(total.thread);
    waiting_and_all[total.thread][0] += waits ? total.weight : 0;
    waiting_and_all[total.thread][1] += total.weight;
  }
  for (const Index holder : holders) waiting_and_all[holder][0] = 0;
  const auto is_idle = [](const auto& time) { return share(time[0], time[1]) > 1 - kMostOtherShare; };
  for (std::size_t i = 0; i < run.totals.size(); ++i) {
    const Total& total = run.totals[i];
    if (total.event == event && total.thread != kNone && is_idle(waiting_and_all[total.thread])) keep[i] = false;
  }
  return static_cast<std::size_t>(std::ranges::count_if(waiting_and_all, is_idle));
}

/// Keeps the totals whose stack has a frame that matches, or else those whose stack has none.
void keep_stacks(const Profile& profile, const FrameFilter& filter, bool wanted, Keep& keep) {
  std::vector<bool> locations;
  for (const Location& location : profile.locations) locations.push_back(filter.matches_any_frame(location));
  std::vector<bool> stacks;
  for (const StackNode& node : profile.run.stacks) {
    stacks.push_back(locations[node.location] || (node.parent != kNone && stacks[node.parent]));
  }
  for (std::size_t i = 0; i < keep.size(); ++i) {
    const Index stack = profile.run.totals[i].stack;
    keep[i] = keep[i] && (stack != kNone && stacks[stack]) == wanted;
  }
}

void keep_threads(const Run& run, const FilterOptions& options, Keep& keep) {
  const auto matches = thread_matcher(options);
  std::vector<bool> threads;
  for (const Thread& thread : run.threads) threads.push_back(matches(thread.tid, thread.name));
  for (std::size_t i = 0; i < keep.size(); ++i) {
    keep[i] = keep[i] && run.totals[i].thread != kNone && threads[run.totals[i].thread];
  }
}

/// A sample needs one of the values given for each key. No value stands for the lack of the label.
void keep_labels(const Run& run, const std::vector<std::string>& labels, Keep& keep) {
  std::map<std::string_view, std::set<std::string_view>> values_by_key;
  for (std::string_view label : labels) {
    const std::string_view key = take_item(label, '=');
    values_by_key[key].insert(label);
  }
  for (std::size_t i = 0; i < keep.size(); ++i) {
    for (const auto& [key, values] : values_by_key) {
      keep[i] = keep[i] && values.contains(label_of(run, run.totals[i].labels, key));
    }
  }
}

std::uint64_t weight_of(const Run& run, Index event) {
  std::uint64_t weight = 0;
  for (const Total& total : run.totals) weight += total.event == event ? total.weight : 0;
  return weight;
}

/// Returns the weight that went.
std::uint64_t keep_only(const Keep& keep, Run& run) {
  std::vector<Index> moved_to(keep.size(), kNone);
  std::vector<Total> kept;
  std::uint64_t dropped = 0;
  for (std::size_t i = 0; i < keep.size(); ++i) {
    dropped += keep[i] ? 0 : run.totals[i].weight;
    if (!keep[i]) continue;
    moved_to[i] = static_cast<Index>(kept.size());
    kept.push_back(run.totals[i]);
  }
  run.totals = std::move(kept);
  for (TimedSample& sample : run.timeline) sample.total = moved_to[sample.total];
  std::erase_if(run.timeline, [](const TimedSample& sample) { return sample.total == kNone; });
  return dropped;
}

void filter_states(Profile& profile, Index event, const FilterOptions& options) {
  if (options.states.empty() && !options.hide_idle) return;
  Run& run = profile.run;
  if (run.events[event].name != "wall") throw std::runtime_error(kNeedsStates);
  Keep keep(run.totals.size(), true);
  if (!options.states.empty()) keep_states(run, event, options.states, keep);
  const std::size_t idle = options.hide_idle ? drop_idle_threads(run, event, keep) : 0;

  const std::string hidden = format_duration(keep_only(keep, run));
  if (options.states.empty() && idle == 0) return;
  const std::string states = options.states.empty() ? "" : "states other than " + options.states;
  const std::string threads = idle != 0 ? format_count(idle, "idle thread") : "";
  run.notes.insert(run.notes.begin(), fmt::format("Hidden: {} in {}{}{}.", hidden, states,
                                                  states.empty() || threads.empty() ? "" : " and ", threads));
}

Keep keep_samples(const Profile& profile, const FilterOptions& options) {
  Keep keep(profile.run.totals.size(), true);
  if (!options.focus.empty()) keep_stacks(profile, FrameFilter(profile, options.focus, "--focus"), true, keep);
  if (!options.ignore.empty()) keep_stacks(profile, FrameFilter(profile, options.ignore, "--ignore"), false, keep);
  if (!options.thread.empty()) keep_threads(profile.run, options, keep);
  keep_labels(profile.run, options.labels, keep);
  return keep;
}

void filter_heap(Profile& profile, const FilterOptions& options) {
  Run& run = profile.run;
  if (!run.heap.recorded) return;
  std::swap(run.totals, run.heap.places);  // A place is judged like a total.
  const Keep keep = keep_samples(profile, options);
  std::swap(run.totals, run.heap.places);
  std::erase_if(run.heap.lifetimes, [&](const Lifetime& lifetime) { return !keep[lifetime.place]; });
}

void filter_samples(Profile& profile, Index event, const FilterOptions& options) {
  FilterOptions others = options;
  others.slower_than.clear();  // It has been applied, and has a note of its own.
  const std::string filters = describe_filters(others);
  if (filters.empty()) return;
  Run& run = profile.run;
  const Keep keep = keep_samples(profile, options);
  filter_heap(profile, options);

  const std::uint64_t before = weight_of(run, event);
  keep_only(keep, run);
  run.notes.insert(run.notes.begin(), fmt::format("{} kept {} of {}. Shares are of what it kept.", filters,
                                                  format_share(share(weight_of(run, event), before)),
                                                  format_amount(before, run.events[event].unit)));
}

}  // namespace

void check_states(std::string_view states) {
  do {
    const std::string_view state = take_item(states, ',');
    const bool known =
        state == kRunning || state == kRunnable || state == kSleeping || state == kDiskWait || state == kGilWait;
    if (!known && (!state.starts_with(kInCall) || state == kInCall)) {
      throw std::invalid_argument(
          fmt::format("'{}' is no state: use running, runnable (waiting for a CPU), sleeping, "
                      "disk, gil, or one system call, as in sleeping:futex",
                      state));
    }
  } while (!states.empty());
}

void check_filter_options(const FilterOptions& options) {
  // Even an empty expression takes time to compile, and the command of `run` waits for this.
  if (!options.focus.empty()) static_cast<void>(Pattern(options.focus, "--focus"));
  if (!options.ignore.empty()) static_cast<void>(Pattern(options.ignore, "--ignore"));
  if (!options.hide.empty()) static_cast<void>(Pattern(options.hide, "--hide"));
  if (options.mine) static_cast<void>(Pattern(*options.mine, "--mine"));
  if (!options.thread.empty()) static_cast<void>(thread_matcher(options));
  for (const std::string& label : options.labels) {
    if (label.find('=') != std::string::npos && !label.starts_with('=')) continue;
    throw std::invalid_argument(
        fmt::format("'{}' is no label: write KEY=VALUE, as in route=/checkout", printable(label)));
  }
}

std::function<bool(std::int32_t, const std::string&)> thread_matcher(const FilterOptions& options) {
  if (!options.thread.empty() && options.thread.find_first_not_of("0123456789,") == std::string::npos) {
    return [ids = options.thread](std::int32_t tid, const std::string&) { return lists(ids, std::to_string(tid)); };
  }
  return [text = options.thread, pattern = Pattern(options.thread, "--thread")](std::int32_t, const std::string& name) {
    return name == text || pattern.found_in(name);
  };
}

std::string describe_filters(const FilterOptions& options) {
  std::vector<std::string> given;
  if (!options.focus.empty()) given.push_back("--focus " + options.focus);
  if (!options.ignore.empty()) given.push_back("--ignore " + options.ignore);
  if (!options.thread.empty()) given.push_back("--thread " + options.thread);
  for (const std::string& label : options.labels) given.push_back("--label " + label);
  if (!options.slower_than.empty()) given.push_back("--slower-than " + options.slower_than);
  return join(given, " ");
}

void apply_filters(Profile& profile, Index event, const FilterOptions& options) {
  filter_states(profile, event, options);
  filter_samples(profile, event, options);
}

}  // namespace stacktap::report

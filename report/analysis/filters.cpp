#include "report/analysis/filters.h"

#include <fmt/core.h>

#include <array>

#include "report/analysis/cost.h"
#include "report/model/labels.h"
#include "report/text/quantities.h"
#include "stacktap/plan.h"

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

/// A thread is idle if nearly all its time is sleep in calls that wait for something to do. Returns how many are.
std::size_t drop_idle_threads(const Run& run, Index event, Keep& keep) {
  constexpr double kMostOtherShare = 0.01;
  constexpr std::string_view kWaitsForWork =
      "futex,futex_waitv,epoll_wait,epoll_pwait,epoll_pwait2,poll,ppoll,select,pselect6,accept,accept4,read,readv,"
      "recvfrom,recvmsg,recvmmsg,msgrcv,mq_timedreceive,io_getevents,io_uring_enter,nanosleep,clock_nanosleep,"
      "restart_syscall,pause,rt_sigsuspend,rt_sigtimedwait,wait4,waitid,semop,semtimedop,";
  std::vector<std::array<std::uint64_t, 2>> waiting_and_all(run.threads.size());
  for (const Total& total : run.totals) {
    if (total.event != event || total.thread == kNone) continue;
    const std::string_view call = label_of(run, total.labels, kCallLabel);
    const bool waits =
        label_of(run, total.labels, kStateLabel) == kSleeping && (call.empty() || lists(kWaitsForWork, call));
    waiting_and_all[total.thread][0] += waits ? total.weight : 0;
    waiting_and_all[total.thread][1] += total.weight;
  }
  const auto is_idle = [](const auto& time) { return share(time[0], time[1]) > 1 - kMostOtherShare; };
  for (std::size_t i = 0; i < run.totals.size(); ++i) {
    const Total& total = run.totals[i];
    if (total.event == event && total.thread != kNone && is_idle(waiting_and_all[total.thread])) keep[i] = false;
  }
  return static_cast<std::size_t>(std::ranges::count_if(waiting_and_all, is_idle));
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

}  // namespace

void check_states(std::string_view states) {
  do {
    const std::string_view state = take_item(states, ',');
    const bool known = state == kRunning || state == kRunnable || state == kSleeping || state == kDiskWait;
    if (!known && (!state.starts_with(kInCall) || state == kInCall)) {
      throw std::invalid_argument(
          fmt::format("'{}' is no state: use running, runnable (waiting for a CPU), sleeping, "
                      "disk, or one system call, as in sleeping:futex",
                      state));
    }
  } while (!states.empty());
}

void apply_filters(Profile& profile, Index event, const ReportOptions& options) {
  if (options.states.empty() && !options.hide_idle) return;
  Run& run = profile.run;
  if (run.events[event].name != "wall") {
    throw std::runtime_error("--state and --hide-idle need the states of threads, which only -e wall has");
  }
  Keep keep(run.totals.size(), true);
  if (!options.states.empty()) keep_states(run, event, options.states, keep);
  const std::size_t idle = options.hide_idle ? drop_idle_threads(run, event, keep) : 0;

  const std::string hidden = format_duration(keep_only(keep, run));
  const std::string states = options.states.empty() ? "" : "states other than " + options.states;
  const std::string threads = options.hide_idle ? format_count(idle, "idle thread") : "";
  run.notes.insert(run.notes.begin(), fmt::format("Hidden: {} in {}{}{}.", hidden, states,
                                                  states.empty() || threads.empty() ? "" : " and ", threads));
}

}  // namespace stacktap::report

#include "attach/stacks/thread_dump.h"

#include <fmt/format.h>

#include "attach/inject/preflight.h"
#include "attach/stacks/running_threads.h"
#include "record/period/placed_wait.h"
#include "record/sources/agent_notes.h"
#include "record/sources/jvm_facts.h"
#include "record/sources/python_thread_namer.h"
#include "record/system/errors.h"
#include "record/system/target.h"
#include "record/waits/deadlocks.h"
#include "report/model/labels.h"
#include "report/report.h"
#include "report/text/quantities.h"

namespace stacktap {
namespace {

/// Nothing is sampled. The store is where walks from outside put their stacks, to be named as a profile's are.
Plan plan_for_dump() {
  Plan plan;
  static_cast<void>(parse_plan({.event = "wall"}, plan));
  return plan;
}

class ThreadDump {
 public:
  void add_tree(pid_t pid, bool with_children) {
    add_process(pid);
    for (const pid_t child : with_children ? children_to_profile(pid) : std::vector<pid_t>()) add_tree(child, true);
  }

  report::Profile finish(std::string command) && {
    add_lock_holders();
    const std::uint64_t second_look = now() + WaitGraph::kBetweenLooks;
    if (graph_.has_suspects()) {
      take_running_threads();
      sleep_for(second_look - std::min(second_look, now()));
      for (const ThreadLook& look : graph_.confirm()) add_stuck(look);
    }
    take_running_threads();

    PythonThreadNamer(targets_).catch_up();
    JvmFacts(targets_).catch_up();
    targets_.command = std::move(command);
    SnapshotBuilder period(targets_, targets_.store, Accounted(targets_.store.settings().start_time), now());
    for (const auto& [thread, seen] : threads_) period.add_wait(seen.placed);
    AgentNotes(targets_).fill(period);
    OpenSnapshot taken = period.finish();
    return report::symbolize(std::move(taken.snapshot));
  }

 private:
  struct Seen {
    PlacedWait placed;
    std::vector<pid_t> lock_holders;
  };

  void add_process(pid_t pid) {
    if (processes_.contains(pid) || pid == getpid()) return;
    store::Id& process = processes_[pid];
    if (const auto obstacle = obstacle_to_reading(pid)) {
      if (proc::living_thread(pid) != 0)
        targets_.notices.add(fmt::format("Process {} is left out: {}.", describe_process(pid), obstacle->cause));
      return;
    }
    process = targets_.processes.add_outside({pid, proc::parent_of(pid), proc::name_of(pid), now()});
    if (process == store::kNoId) return;
    for (const pid_t tid : proc::threads_of(pid)) {
      if (!take_sleeper({pid, tid})) running_.insert({pid, tid});
    }
    targets_.modules.update();
  }

  void add_lock_holders() {
    for (std::size_t known = 0; std::exchange(known, processes_.size()) != processes_.size();) {
      for (const auto& [thread, seen] : threads_) {
        for (const pid_t pid : seen.lock_holders) add_process(pid);
      }
    }
  }

  void add_stuck(const ThreadLook& look) {
    add_process(look.thread.pid);
    // It may have been caught as it ran for a signal.
    const auto seen = threads_.find(look.thread);
    if (seen == threads_.end() || seen->second.placed.wait.state == report::kRunning) {
      if (!take_sleeper(look.thread) || !threads_.contains(look.thread)) keep(look, {});
      running_.erase(look.thread);
    }
    report::ThreadWait& wait = threads_.at(look.thread).placed.wait;
    wait.stuck = look.wait.stuck;
    wait.holder = look.wait.holder;
  }

  void keep(const ThreadLook& look, store::InternedStack stack) {
    std::vector<pid_t> holders = look.holding_processes;
    if (look.holder.tid != 0) holders.push_back(look.holder.pid);
    if (!report::is_lock(look.wait.kind)) holders.clear();
    threads_.insert_or_assign(look.thread, Seen{{targets_, processes_[look.thread.pid], look, stack}, holders});
  }

  void keep_running(ThreadId thread, store::InternedStack stack) {
    keep({.thread = thread, .wait = {.tid = thread.tid, .state = report::kRunning}}, stack);
  }

  /// False if it runs.
  bool take_sleeper(ThreadId thread, bool may_be_stopped = true) {
    const ThreadLook look = finder_.look(thread);
    if (!may_be_stopped && look.wait.state == report::kStopped) return false;
    if (look.wait.state.empty() || processes_[thread.pid] == store::kNoId) return true;
    const auto sleep = look.wait.state != report::kRunning
                           ? targets_.stacks.find_sleep(processes_[thread.pid], thread.tid, look.turns)
                           : std::nullopt;
    if (!sleep) return false;
    keep(look, sleep->stack);
    graph_.add(look, finder_);
    return true;
  }

  /// A thread gives a sample once it gets a CPU, or falls asleep first. One whose stack is not whole, as on a
  /// signal stack, gets some more tries.
  void take_running_threads() {
    constexpr std::uint64_t kPatience = kSecond;
    constexpr int kMostTries = 20;
    if (running_.empty()) return;
    std::map<ThreadId, int> tries;
    auto sampler = RunningThreads::best_way();
    for (std::uint64_t progress = now(); !running_.empty() && now() - progress < kPatience;) {
      const std::size_t before = running_.size();
      sampler->poll({running_.begin(), running_.end()}, [&](ThreadId thread, const RunningThreads::Walk& walk) {
        if (!running_.contains(thread)) return;
        bool is_whole = true;
        const auto stack = targets_.stacks.intern(processes_[thread.pid], [&](RemoteWalker& walker) {
          RemoteStack walked = walk(walker);
          is_whole = walked.rooted;
          return walked;
        });
        progress = now();
        if (!is_whole && ++tries[thread] < kMostTries) return;
        running_.erase(thread);
        keep_running(thread, stack);
      });
      // It may be the sampler that has stopped it.
      std::erase_if(running_, [this](ThreadId thread) { return take_sleeper(thread, /*may_be_stopped=*/false); });
      if (running_.size() != before) progress = now();
      if (!running_.empty()) sleep_for(kMillisecond / 2);
    }
    targets_.notices.add(sampler->note());
    sampler.reset();
    std::erase_if(running_, [this](ThreadId thread) { return take_sleeper(thread); });
    if (running_.empty()) return;
    targets_.notices.add(
        fmt::format("{} gave no stack within a second. That happens to one that gets no CPU, is traced, or stays in "
                    "the kernel, where only root can sample it.",
                    report::format_count(running_.size(), "running thread")));
    for (const ThreadId thread : std::exchange(running_, {})) keep_running(thread, {});
  }

  Targets targets_{make_store(plan_for_dump())};
  WaitFinder finder_{WaitFinder::Detail::all};
  WaitGraph graph_;
  std::map<pid_t, store::Id> processes_;  ///< kNoId for one that cannot be read.
  std::map<ThreadId, Seen> threads_;
  std::set<ThreadId> running_;
};

}  // namespace

report::Profile dump_threads(const std::vector<pid_t>& pids, bool with_children) {
  std::vector<std::string> commands;
  for (const pid_t pid : pids) {
    if (const auto obstacle = obstacle_to_reading(pid))
      fail("cannot read process {}: {}.\n{}.", describe_process(pid), obstacle->cause, obstacle->way_out);
    if (const std::string command = proc::command_line_of(pid); std::ranges::count(commands, command) == 0)
      commands.push_back(command);
  }
  allow_many_descriptors();
  ThreadDump dump;
  for (const pid_t pid : pids) dump.add_tree(pid, with_children);
  return std::move(dump).finish(fmt::to_string(fmt::join(commands, "; ")));
}

}  // namespace stacktap

#include "record/waits/deadlocks.h"

#include <algorithm>

namespace stacktap {

const WaitGraph::HoldingProcess& WaitGraph::look_at_process(pid_t pid, WaitFinder& finder) {
  const auto [entry, is_new] = processes_.try_emplace(pid);
  for (const pid_t tid : is_new ? proc::threads_of(pid) : std::vector<pid_t>()) {
    const ThreadLook look = finder.look({pid, tid});
    if (look.wait.state.empty() || proc::name_of(tid) == protocol::kServiceThreadName) continue;
    if (look.is_passive) {
      entry->second.passive_turns += look.turns;
    } else {
      entry->second.active_threads.push_back(look.thread);
    }
  }
  return entry->second;
}

void WaitGraph::find_releasers(Node& node, WaitFinder& finder) {
  const ThreadLook& look = node.look;
  node.turns = look.turns;
  if (look.wait.is_timed) return;
  if (look.holder.tid != 0) node.releasers = {look.holder};
  for (const pid_t pid : look.holding_processes) {
    const HoldingProcess& process = look_at_process(pid, finder);
    if (process.active_threads.empty()) return node.releasers.clear();
    std::ranges::copy(process.active_threads, std::back_inserter(node.releasers));
    node.turns += process.passive_turns;
  }
  // A child has its parent's locks, but the cycle of interest goes through the parent.
  std::ranges::stable_sort(node.releasers, {}, [&](ThreadId thread) { return thread.pid == look.thread.pid; });
}

void WaitGraph::add(const ThreadLook& look, WaitFinder& finder) {
  std::vector<ThreadId> due;
  const auto take = [&](const ThreadLook& taken) {
    Node& node = nodes_[taken.thread] = {taken};
    find_releasers(node, finder);
    std::ranges::copy(node.releasers, std::back_inserter(due));
  };
  if (look.holder.tid != 0 || !look.holding_processes.empty() || look.has_holder_ended) take(look);
  while (!due.empty()) {
    const ThreadId next = due.back();
    due.pop_back();
    if (!nodes_.contains(next)) take(finder.look(next));
  }
}

// A thread can go on if it waits for nobody, or for one that can.
std::set<ThreadId> WaitGraph::stuck_threads() const {
  std::set<ThreadId> stuck;
  std::map<ThreadId, std::vector<ThreadId>> waiters;
  for (const auto& [thread, node] : nodes_) {
    if (!node.releasers.empty() || (node.look.has_holder_ended && !node.look.wait.is_timed)) stuck.insert(thread);
    for (const ThreadId releaser : node.releasers) waiters[releaser].push_back(thread);
  }
  std::vector<ThreadId> freed;
  for (const auto& [releaser, threads] : waiters) {
    if (!stuck.contains(releaser)) freed.push_back(releaser);
  }
  for (std::size_t next = 0; next < freed.size(); ++next) {
    for (const ThreadId waiter : waiters[freed[next]]) {
      if (stuck.erase(waiter) != 0) freed.push_back(waiter);
    }
  }
  return stuck;
}

WaitGraph WaitGraph::look_again(WaitFinder& finder) const {
  WaitGraph again;
  for (const ThreadId thread : stuck_threads()) {
    if (!again.nodes_.contains(thread)) again.add(finder.look(thread), finder);
  }
  return again;
}

void WaitGraph::keep_unchanged(const WaitGraph& before, bool may_have_run) {
  std::erase_if(nodes_, [&](const auto& entry) {
    const auto found = before.nodes_.find(entry.first);
    if (found == before.nodes_.end()) return true;
    const ThreadLook& old = found->second.look;
    const ThreadLook& look = entry.second.look;
    return !old.call || !look.call || old.call->sp != look.call->sp || old.wait.object != look.wait.object ||
           old.wait.holder_text != look.wait.holder_text || found->second.releasers != entry.second.releasers ||
           (!may_have_run && found->second.turns != entry.second.turns);
  });
}

std::vector<ThreadLook> WaitGraph::cycles_and_orphans() const {
  using Stuck = report::ThreadWait::Stuck;
  std::vector<ThreadLook> found;
  std::set<ThreadId> visited;
  for (ThreadId thread : stuck_threads()) {
    std::vector<ThreadId> path;
    for (; visited.insert(thread).second; thread = nodes_.at(thread).releasers.front()) {
      if (nodes_.at(thread).releasers.empty()) {
        found.emplace_back(nodes_.at(thread).look).wait.stuck = Stuck::holder_ended;
        break;
      }
      path.push_back(thread);
    }
    for (auto member = std::ranges::find(path, thread); member != path.end(); ++member) {
      const Node& node = nodes_.at(*member);
      report::ThreadWait& wait = found.emplace_back(node.look).wait;
      wait.stuck = Stuck::in_cycle;
      wait.holder = node.releasers.front().tid;
    }
  }
  return found;
}

// If no thread has run between two looks, then all were in their waits at one moment, and none can have let go of what
// it holds. A signal wakes even a deadlocked thread, so that may take a few tries.
std::vector<ThreadLook> WaitGraph::confirm() const {
  constexpr int kMostTries = 5;
  std::vector<ThreadLook> confirmed;
  WaitFinder finder(WaitFinder::Detail::holders);
  for (int tries = 0; tries < kMostTries; ++tries) {
    WaitGraph second = look_again(finder);
    second.keep_unchanged(*this, true);
    WaitGraph third = second.look_again(finder);
    third.keep_unchanged(second, false);
    if (auto found = third.cycles_and_orphans(); found.size() > confirmed.size()) confirmed = std::move(found);
    if (third.stuck_threads().size() == stuck_threads().size()) break;
    sleep_for(kMillisecond);
  }
  return confirmed;
}

}  // namespace stacktap

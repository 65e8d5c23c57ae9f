#include "report/model/drop_unused.h"

#include <set>

namespace stacktap::report {
namespace {

/// Keeps the entries of a table that are marked, in their order.
class Survivors {
 public:
  explicit Survivors(std::size_t size) : moved_to_(size, kNone) {}

  void mark(Index index) {
    if (index != kNone) moved_to_[index] = index;
  }
  [[nodiscard]] bool has(Index index) const { return moved_to_[index] != kNone; }

  template <class Entry>
  void sweep(std::vector<Entry>& table) {
    std::vector<Entry> kept;
    for (Index index = 0; index < table.size(); ++index) {
      if (!has(index)) continue;
      moved_to_[index] = static_cast<Index>(kept.size());
      kept.push_back(std::move(table[index]));
    }
    table = std::move(kept);
  }

  /// After `sweep`.
  void follow(Index& index) const {
    if (index != kNone) index = moved_to_[index];
  }

 private:
  std::vector<Index> moved_to_;
};

/// Drops the entries of `table` that no `field` of `users` refers to, unless they are marked already.
template <class Entry, class User>
void keep_used(std::vector<Entry>& table, std::vector<User>& users, Index User::*field, Survivors& survivors) {
  for (const User& user : users) survivors.mark(user.*field);
  survivors.sweep(table);
  for (User& user : users) survivors.follow(user.*field);
}

void drop_tasks(Run& run) {
  Survivors threads(run.threads.size());
  for (const Total& wait : run.waits) threads.mark(wait.thread);
  for (const Total& place : run.heap.places) threads.mark(place.thread);
  for (const Span& span : run.spans) {
    for (const Call& call : span.calls) threads.mark(call.thread);
  }
  keep_used(run.threads, run.totals, &Total::thread, threads);
  for (Total& wait : run.waits) threads.follow(wait.thread);
  for (Span& span : run.spans) {
    for (Call& call : span.calls) threads.follow(call.thread);
  }
  for (Total& place : run.heap.places) threads.follow(place.thread);
  std::set<std::int32_t> active;
  for (const ProcessLife& process : run.activity.processes) active.insert(process.pid);
  Survivors processes(run.processes.size());
  for (Index index = 0; index < run.processes.size(); ++index) {
    if (active.contains(run.processes[index].pid)) processes.mark(index);
  }
  keep_used(run.processes, run.threads, &Thread::process, processes);
}

void drop_code(Profile& profile) {
  Run& run = profile.run;
  Survivors stacks(run.stacks.size());
  for (const Total& total : run.totals) stacks.mark(total.stack);
  for (const Total& wait : run.waits) stacks.mark(wait.stack);
  for (const Total& place : run.heap.places) stacks.mark(place.stack);
  for (auto node = static_cast<Index>(run.stacks.size()); node-- > 0;) {
    if (stacks.has(node)) stacks.mark(run.stacks[node].parent);
  }
  keep_used(run.stacks, run.totals, &Total::stack, stacks);
  for (Total& wait : run.waits) stacks.follow(wait.stack);
  for (Total& place : run.heap.places) stacks.follow(place.stack);
  for (StackNode& node : run.stacks) stacks.follow(node.parent);

  Survivors locations(profile.locations.size());
  for (const Stretch& stretch : run.stretches) {
    for (const Index location : stretch) locations.mark(location);
  }
  keep_used(profile.locations, run.stacks, &StackNode::location, locations);
  for (Stretch& stretch : run.stretches) {
    for (Index& location : stretch) locations.follow(location);
  }
}

}  // namespace

void drop_unused(Profile& profile) {
  Run& run = profile.run;
  Survivors totals(run.totals.size());
  for (Index index = 0; index < run.totals.size(); ++index) {
    if (run.totals[index].samples != 0 || run.totals[index].weight != 0) totals.mark(index);
  }
  totals.sweep(run.totals);
  for (TimedSample& sample : run.timeline) totals.follow(sample.total);
  Survivors traces(run.traces.size());
  keep_used(run.traces, run.totals, &Total::trace, traces);
  drop_tasks(run);
  drop_code(profile);
}

}  // namespace stacktap::report

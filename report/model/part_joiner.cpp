#include "report/model/part_joiner.h"

#include <algorithm>

#include "report/model/labels.h"
#include "report/model/spans.h"
#include "report/model/thread_wait.h"

namespace stacktap::report {
namespace {

/// The index of a Thread or ThreadLife in `table`, and whether that had another name for it.
template <typename Entry>
std::pair<Index, bool> join_thread(std::vector<Entry>& table, std::unordered_map<std::uint64_t, Index>& indexes,
                                   Entry thread, Index process) {
  thread.process = process;
  const std::uint64_t key = std::uint64_t{process} << 32U | static_cast<std::uint32_t>(thread.tid);
  const auto [entry, is_new] = indexes.try_emplace(key, static_cast<Index>(table.size()));
  if (is_new) table.push_back(thread);
  std::string& name = table[entry->second].name;
  const bool differs = name != thread.name;
  if (differs && !thread.name.empty()) name = thread.name;
  return {entry->second, differs};
}

/// Appends the process of a changed thread, which may so be there twice.
template <typename Entry, typename Owner>
void add_changed(Entry thread, const std::vector<Owner>& owners, std::vector<Entry>& threads,
                 std::vector<Owner>& processes) {
  if (thread.process != kNone) {
    processes.push_back(owners[thread.process]);
    thread.process = static_cast<Index>(processes.size() - 1);
  }
  threads.push_back(std::move(thread));
}

}  // namespace

std::vector<Index> TaskJoiner::add_threads(const Run& part, Run* changes) {
  std::vector<Index> processes;
  for (const Process& process : part.processes) {
    const auto [entry, is_new] = processes_.try_emplace(
        {process.pid, process.image, process.image == kNone ? process.name : ""}, tasks_.processes.size());
    if (is_new) tasks_.processes.push_back(process);
    std::string& name = tasks_.processes[entry->second].name;
    if (changes != nullptr && name != process.name) changes->processes.push_back(process);
    name = process.name;
    processes.push_back(entry->second);
  }
  std::vector<Index> threads;
  for (const Thread& thread : part.threads) {
    const auto [index, differs] = join_thread(tasks_.threads, threads_, thread, translate(processes, thread.process));
    if (changes != nullptr && differs)
      add_changed(tasks_.threads[index], tasks_.processes, changes->threads, changes->processes);
    threads.push_back(index);
  }
  return threads;
}

void TaskJoiner::add_lives(const Activity& part, Moves& moves, Activity* changes, std::uint64_t since) {
  Activity& all = tasks_.activity;
  if (part.recorded()) all.machine = part.machine;
  for (const ProcessLife& process : part.processes) {
    const auto [entry, is_new] = process_lives_.try_emplace({process.pid, process.start}, all.processes.size());
    if (is_new) all.processes.push_back(process);
    const bool is_change = is_new ? process.start.value_or(0) < since : all.processes[entry->second] != process;
    if (changes != nullptr && is_change) changes->processes.push_back(process);
    all.processes[entry->second] = process;
    moves.process_lives.push_back(entry->second);
  }
  for (const ThreadLife& thread : part.threads) {
    const auto [index, differs] = join_thread(all.threads, thread_lives_, thread, moves.process_lives[thread.process]);
    if (changes != nullptr && differs)
      add_changed(all.threads[index], all.processes, changes->threads, changes->processes);
    moves.thread_lives.push_back(index);
  }
  if (changes != nullptr && !changes->processes.empty()) changes->machine = part.machine;
}

TaskJoiner::Moves TaskJoiner::add(const Run& part, Run* changes, std::uint64_t since) {
  Moves moves{.threads = add_threads(part, changes)};
  add_lives(part.activity, moves, changes == nullptr ? nullptr : &changes->activity, since);
  return moves;
}

/// Returns the index of the part's first trace.
Index PartJoiner::add_traces(Run& part) {
  const auto first = static_cast<Index>(traces_.size());
  std::vector<Index> stretches;
  for (const Stretch& stretch : part.stretches) stretches.push_back(stretches_.intern({stretch}, stretch));
  for (Trace& trace : part.traces) {
    for (Index& stretch : trace) stretch = stretches[stretch];
    traces_.push_back(std::move(trace));
  }
  return first;
}

void PartJoiner::add_calls(Run& part, const std::vector<Index>& threads) {
  calls_.resize(std::max(calls_.size(), part.spans.size()));
  for (std::size_t span = 0; span < part.spans.size(); ++span) {
    for (Call call : std::exchange(part.spans[span].calls, {})) {
      call.thread = translate(threads, call.thread);
      add_call(calls_[span], call, most_calls_);
    }
  }
}

PartJoiner::Moves PartJoiner::add(Run part, bool is_last) {
  Moves moves{tasks_.add(part)};
  std::vector<Index> labels;
  for (const Labels& set : part.labels) labels.push_back(labels_.intern({set}, set));
  const Index first_trace = add_traces(part);
  const auto moved = [&](Total total) {
    total.thread = translate(moves.threads, total.thread);
    total.labels = translate(labels, total.labels);
    if (total.trace != kNone) total.trace += first_trace;
    return total;
  };
  const auto live = std::ranges::find(part.events, kLiveBytes, &Event::name) - part.events.begin();
  for (const Total& total : part.totals)
    moves.totals.push_back(total.event == live && !is_last ? kNone : totals_.add(moved(total)));
  for (const Total& wait : part.waits) {
    if (is_last || thread_wait_of(part, wait.labels).tid == 0) waits_.add(moved(wait));
  }
  add_calls(part, moves.threads);
  if (part.heap.recorded) {
    // HeapMerger wants a date, and rounds to powers of two. With this one it rounds as it would without.
    constexpr std::int64_t kRoundDate = std::int64_t{1} << 60U;
    const std::int64_t start_time = std::exchange(part.start_time, kRoundDate);
    std::ranges::transform(part.heap.places, part.heap.places.begin(), moved);
    heap_.add(part, part.heap.places);
    part.start_time = start_time;
  }
  if (is_last) last_ = std::move(part);
  return moves;
}

Run PartJoiner::finish() && {
  Run run = std::move(last_);
  Run tasks = std::move(tasks_).take();
  run.processes = std::move(tasks.processes);
  run.threads = std::move(tasks.threads);
  run.activity = std::move(tasks.activity);
  run.labels = std::move(labels_).take();
  run.totals = std::move(totals_).take();
  run.waits = std::move(waits_).take();
  run.heap = std::move(heap_).finish();
  run.stretches = std::move(stretches_).take();
  run.traces = std::move(traces_);
  for (std::size_t span = 0; span < run.spans.size(); ++span) {
    run.spans[span].calls = std::move(calls_[span].calls);
    for (const auto& [duration, count] : calls_[span].brief) run.spans[span].brief[duration] += count;
  }
  return run;
}

}  // namespace stacktap::report

#include "report/model/activity.h"

#include <algorithm>
#include <map>

#include "report/model/run.h"

namespace stacktap::report {
namespace {

bool are_one_process(const ProcessLife& a, const ProcessLife& b) {
  return (a.start && a.start == b.start) || (!a.end && !b.start) || (!b.end && !a.start);
}

std::vector<Index> merge_processes(std::vector<ProcessLife>& into, const std::vector<ProcessLife>& from,
                                   std::int64_t shift) {
  std::map<std::int32_t, Index> by_pid;
  for (Index index = 0; index < into.size(); ++index) by_pid[into[index].pid] = index;
  std::vector<Index> moved_to;
  for (ProcessLife process : from) {
    if (process.start) *process.start += shift;
    if (process.end) *process.end += shift;
    const auto found = by_pid.find(process.pid);
    if (found == by_pid.end() || !are_one_process(into[found->second], process)) {
      moved_to.push_back(static_cast<Index>(into.size()));
      into.push_back(std::move(process));
      continue;
    }
    moved_to.push_back(found->second);
    ProcessLife& merged = into[found->second];
    if (!merged.start) merged.start = process.start;
    if (!merged.end) merged.name = process.name, merged.end = process.end, merged.status = process.status;
    merged.known &= process.known;
  }
  return moved_to;
}

std::vector<Index> merge_threads(std::vector<ThreadLife>& into, const std::vector<ThreadLife>& from,
                                 const std::vector<Index>& processes) {
  std::map<std::pair<Index, std::int32_t>, Index> by_tid;
  for (Index index = 0; index < into.size(); ++index) by_tid[{into[index].process, into[index].tid}] = index;
  std::vector<Index> moved_to;
  for (ThreadLife thread : from) {
    thread.process = processes[thread.process];
    const auto [entry, is_new] = by_tid.try_emplace({thread.process, thread.tid}, static_cast<Index>(into.size()));
    if (is_new) into.push_back(std::move(thread));
    moved_to.push_back(entry->second);
  }
  return moved_to;
}

}  // namespace

Counts Usage::part(std::uint64_t from, std::uint64_t to) const {
  if (from <= start && to >= end) return counts;
  const auto until = [this](std::uint64_t value, std::uint64_t time) {
    return static_cast<std::uint64_t>(__uint128_t{value} * (std::clamp(time, start, end) - start) / (end - start));
  };
  Counts share;
  for (std::size_t i = 0; i < kMetrics; ++i) {
    if (counts.values[i] != 0) share.values[i] = until(counts.values[i], to) - until(counts.values[i], from);
  }
  return share;
}

void merge_activity(Activity& into, const Activity& from, std::int64_t shift) {
  if (!from.recorded()) return;
  if (!into.recorded()) into.machine = from.machine;
  into.machine.known &= from.machine.known;
  if (into.machine.cpus != from.machine.cpus || into.machine.kernel != from.machine.kernel) {
    into.machine.kernel = "several machines";
    into.machine.cpus = std::max(into.machine.cpus, from.machine.cpus);
    into.machine.known.reset();
  }
  const auto processes = merge_processes(into.processes, from.processes, shift);
  const auto threads = merge_threads(into.threads, from.threads, processes);
  for (Usage usage : from.usages) {
    usage.start += shift;
    usage.end += shift;
    if (usage.subject == Subject::thread) usage.id = threads[usage.id];
    if (usage.subject == Subject::process) usage.id = processes[usage.id];
    into.usages.push_back(usage);
  }
}

Activity activity_between(const Activity& activity, std::uint64_t from, std::uint64_t to) {
  Activity kept{.machine = activity.machine};
  std::vector<Index> processes(activity.processes.size(), kNone);
  for (Index index = 0; index < processes.size(); ++index) {
    ProcessLife process = activity.processes[index];
    if (process.start.value_or(0) > to || process.end.value_or(to) < from) continue;
    process.start = process.start && *process.start >= from ? std::optional(*process.start - from) : std::nullopt;
    process.end = process.end && *process.end <= to ? std::optional(*process.end - from) : std::nullopt;
    if (!process.end) process.status.reset();
    processes[index] = static_cast<Index>(kept.processes.size());
    kept.processes.push_back(std::move(process));
  }

  std::vector<Index> threads(activity.threads.size(), kNone);
  const auto keep_thread = [&](Index index) {
    const ThreadLife& thread = activity.threads[index];
    if (threads[index] == kNone && processes[thread.process] != kNone) {
      threads[index] = static_cast<Index>(kept.threads.size());
      kept.threads.push_back({processes[thread.process], thread.tid, thread.name});
    }
    return threads[index];
  };
  for (const Usage& usage : activity.usages) {
    if (std::max(usage.start, from) >= std::min(usage.end, to)) continue;
    Usage part{std::max(usage.start, from) - from, std::min(usage.end, to) - from, usage.subject, usage.id,
               usage.part(from, to)};
    if (usage.subject == Subject::thread) part.id = keep_thread(usage.id);
    if (usage.subject == Subject::process) part.id = processes[usage.id];
    if (part.id != kNone) kept.usages.push_back(part);
  }
  return kept;
}

}  // namespace stacktap::report

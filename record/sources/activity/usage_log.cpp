#include "record/sources/activity/usage_log.h"

#include <algorithm>
#include <bit>
#include <set>
#include <tuple>
#include <unordered_map>

namespace stacktap {

using report::Subject;
using report::Usage;

void UsageLog::add(const Usage& usage) {
  total_ += usage.counts;
  usages_.push_back(usage);
  Usage& added = usages_.back();
  added.end = std::max(usage.end, forgotten_until_ + 1);
  added.start = std::clamp(usage.start, forgotten_until_, added.end - 1);
  if (usages_.size() >= limit_) make_room(usage.end);
}

void UsageLog::add(const report::ThreadLife& thread, const Usage& usage) {
  threads_[usage.id] = thread;
  add(usage);
}

void UsageLog::make_room(std::uint64_t time) {
  const std::size_t enough = most_usages_ / 4 * 3;
  fold_lightest_threads();
  std::ranges::sort(usages_, {}, [](const Usage& usage) { return std::tuple(usage.subject, usage.id, usage.end); });
  for (std::uint64_t fineness = 4096; fineness > 0 && usages_.size() > enough; fineness /= 2)
    join_usages(time, fineness);
  limit_ = std::max(most_usages_, usages_.size() / 3 * 4);
}

/// A program may start threads without end. What the lightest used goes to their processes.
void UsageLog::fold_lightest_threads() {
  if (threads_.size() <= most_usages_ / 4) return;
  std::unordered_map<std::uint32_t, std::uint64_t> cpu;
  for (const Usage& usage : usages_) {
    if (usage.subject == Subject::thread) cpu[usage.id] += usage.counts[report::Metric::cpu];
  }
  std::vector<std::pair<std::uint64_t, std::uint32_t>> by_cpu;
  for (const auto& [id, thread] : threads_) by_cpu.emplace_back(cpu[id], id);
  std::ranges::sort(by_cpu);
  by_cpu.resize(by_cpu.size() - most_usages_ / 8);

  std::unordered_map<std::uint32_t, std::uint32_t> process_of;
  for (const auto& [used, id] : by_cpu) process_of[id] = threads_.extract(id).mapped().process;
  for (Usage& usage : usages_) {
    const auto folded = usage.subject == Subject::thread ? process_of.find(usage.id) : process_of.end();
    if (folded != process_of.end()) usage.subject = Subject::process, usage.id = folded->second;
  }
}

/// Joins a subject's usages that end in one cell of a grid. Cells are about their age over `fineness` long, and are
/// powers of two, so that a later, coarser grid splits none.
void UsageLog::join_usages(std::uint64_t time, std::uint64_t fineness) {
  std::size_t kept = 0;
  for (const Usage& usage : usages_) {
    const auto shift = std::bit_width((time - std::min(time, usage.end)) / fineness);
    Usage& last = usages_[kept == 0 ? 0 : kept - 1];
    if (kept > 0 && last.subject == usage.subject && last.id == usage.id && last.end >> shift == usage.end >> shift) {
      last.start = std::min(last.start, usage.start);
      last.end = usage.end;
      last.counts += usage.counts;
    } else {
      usages_[kept++] = usage;
    }
  }
  usages_.resize(kept);
}

report::Activity UsageLog::between(std::uint64_t from, std::uint64_t to) const {
  report::Activity all;
  std::unordered_map<std::uint32_t, std::uint32_t> index_of;
  for (const auto& [id, process] : processes_) {
    index_of[id] = static_cast<std::uint32_t>(all.processes.size());
    all.processes.push_back(process);
  }
  for (const auto& [id, thread] : threads_) {
    index_of[id] = static_cast<std::uint32_t>(all.threads.size());
    all.threads.push_back({index_of.at(thread.process), thread.tid, thread.name});
  }
  for (Usage usage : usages_) {
    if (usage.end <= from) continue;
    if (usage.subject == Subject::thread || usage.subject == Subject::process) usage.id = index_of.at(usage.id);
    all.usages.push_back(usage);
  }
  return activity_between(all, from, to);
}

void UsageLog::forget_all() {
  usages_.clear();
  threads_.clear();
  std::erase_if(processes_, [](const auto& entry) { return entry.second.end.has_value(); });
}

void UsageLog::forget_before(std::uint64_t time) {
  forgotten_until_ = time;
  std::erase_if(usages_, [time](const Usage& usage) { return usage.end <= time; });
  std::set<std::uint32_t> used;
  for (Usage& usage : usages_) {
    usage.counts = usage.part(time, usage.end);
    usage.start = std::max(usage.start, time);
    if (usage.subject == Subject::thread) used.insert(threads_.at(usage.id).process);
    if (usage.subject == Subject::thread || usage.subject == Subject::process) used.insert(usage.id);
  }
  std::erase_if(threads_, [&](const auto& entry) { return !used.contains(entry.first); });
  std::erase_if(processes_, [&](const auto& entry) {
    return entry.second.end.value_or(time) < time && !used.contains(entry.first);
  });
}

}  // namespace stacktap

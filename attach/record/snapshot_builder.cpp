#include "attach/record/snapshot_builder.h"

#include <algorithm>
#include <cstring>

#include "agent/unwind/frame_buffer.h"
#include "attach/record/notices.h"

namespace stacktap {
namespace {

using report::Index;
using report::kNone;
using report::Marker;

template <class T>
Index append(std::vector<T>& to, T value) {
  to.push_back(std::move(value));
  return static_cast<Index>(to.size() - 1);
}

Marker marker_of(store::Id location) {
  switch (location) {
    case store::kTruncated:
      return Marker::truncated;
    case store::kFramesOmitted:
      return Marker::frames_omitted;
    case store::kSignalBlocked:
      return Marker::signal_blocked;
    case store::kNoAccess:
      return Marker::no_access;
    default:
      return Marker::table_full;
  }
}

const char* name_of(Unit unit) {
  if (unit == Unit::nanoseconds) return "nanoseconds";
  return unit == Unit::bytes ? "bytes" : "count";
}

}  // namespace

SnapshotBuilder::SnapshotBuilder(const store::Store& store, const TrackedProcesses& processes,
                                 DescribeModule describe_module)
    : store_(store), tracked_(processes), describe_module_(std::move(describe_module)) {
  events_.fill(kNone);
  for (const EventInfo& event : kEvents) {
    const std::uint64_t interval = store.settings().plan.interval(event.event);
    if (interval == 0) continue;
    const Index index = events_[index_of(event.event)] =
        append(snapshot_.run.events,
               {std::string(event.name), name_of(event.unit), interval, "", losses_of(store, event.event)});
    const store::Amount& rest = store.header().without_stack[index_of(event.event)];
    if (rest.weight == 0) continue;
    snapshot_.run.totals.push_back(
        {index, marker_stack(Marker::table_full, kNone), kNone, kNone, rest.samples, rest.weight});
    if (event.event == Event::cpu) cpu_ += snapshot_.run.totals.back().weight;
  }
  add_totals();
}

void SnapshotBuilder::add_totals() {
  totals_.assign(store_.totals().end(), kNone);
  for (store::Id id = 1; id < totals_.size(); ++id) {
    const store::TotalRecord& record = *store_.totals().at(id);
    const std::uint64_t weight = record.amount.weight.load(std::memory_order_acquire);
    if (weight == 0) continue;  // Not whole yet, or the loser of a race to insert.
    const store::Account account = record.account;
    const auto event = static_cast<std::size_t>(account.event);
    if (event >= events_.size() || events_[event] == kNone) continue;

    report::Total total{events_[event], stack(account.stack), kNone, kNone, record.amount.samples, weight};
    if (account.cut_short != 0 || total.stack == kNone) total.stack = marker_stack(Marker::table_full, total.stack);
    if (account.thread != store::kNoId && account.thread < store_.threads().size()) {
      const store::ThreadRecord owner = store_.threads()[account.thread];
      total.thread =
          thread(owner.process, owner.tid, {owner.name.data(), strnlen(owner.name.data(), owner.name.size())});
      if (account.event == Event::cpu) cpu_by_process_[owner.process] += weight;
    }
    if (account.event == Event::cpu) cpu_ += weight;
    totals_[id] = append(snapshot_.run.totals, total);
  }
}

Index SnapshotBuilder::marker_location(Marker marker) {
  auto [entry, is_new] = markers_.try_emplace(marker);
  if (is_new) entry->second = append(snapshot_.locations, {marker});
  return entry->second;
}

Index SnapshotBuilder::location(store::Id id) {
  const store::LocationRecord* record = store_.locations().at(id);
  if (record == nullptr) return marker_location(marker_of(id));
  auto [entry, is_new] = locations_.try_emplace(id);
  if (!is_new) return entry->second;
  const std::uint64_t key = record->key;
  const auto module_id = static_cast<store::Id>(key >> store::LocationRecord::kAddressBits);
  auto [module, is_new_module] = modules_.try_emplace(module_id);
  if (is_new_module) module->second = append(snapshot_.modules, describe_module_(module_id));
  return entry->second =
             append(snapshot_.locations, {Marker::none, module->second, key & store::LocationRecord::kAddressMask});
}

Index SnapshotBuilder::marker_stack(Marker marker, Index parent) {
  auto [entry, is_new] = marker_stacks_.try_emplace({marker, parent});
  if (is_new) entry->second = append(snapshot_.run.stacks, {marker_location(marker), parent});
  return entry->second;
}

Index SnapshotBuilder::stack(store::Id id) {
  if (store_.nodes().at(id) == nullptr) return kNone;
  if (id >= stacks_.size()) stacks_.resize(id + std::size_t{1}, kNone);
  // A parent is always older than its child. That also ends any cycle in scribbled memory.
  std::vector<store::Id> path;
  while (id != store::kNoId && stacks_[id] == kNone) {
    path.push_back(id);
    const store::Id parent = store_.nodes().at(id)->parent;
    id = parent < id && path.size() <= unwind::kMostFramesKept ? parent : store::kNoId;
  }
  Index node = stacks_[id];
  for (auto next = path.rbegin(); next != path.rend(); ++next) {
    node = stacks_[*next] = append(snapshot_.run.stacks, {location(store_.nodes().at(*next)->location), node});
  }
  return node;
}

Index SnapshotBuilder::process(store::Id id) {
  auto [entry, is_new] = processes_.try_emplace(id);
  if (!is_new) return entry->second;
  report::Process described{0, "[unknown]"};
  if (const TrackedProcess* tracked = tracked_.find(id); tracked != nullptr && tracked->inner_pid != 0) {
    described = {tracked->pid != 0 ? tracked->pid : tracked->inner_pid, tracked->name};
  }
  return entry->second = append(snapshot_.run.processes, described);
}

Index SnapshotBuilder::thread(store::Id process_id, pid_t tid, const std::string& name) {
  auto [entry, is_new] = threads_.try_emplace({process_id, tid});
  if (is_new) entry->second = append(snapshot_.run.threads, {process(process_id), tid, name});
  return entry->second;
}

void SnapshotBuilder::add_timeline(const std::deque<store::TimelineRecord>& timeline) {
  const std::uint64_t start = store_.settings().start_time;
  auto& samples = snapshot_.run.timeline;
  samples.reserve(timeline.size());
  for (const store::TimelineRecord& record : timeline) {
    if (record.total >= totals_.size() || totals_[record.total] == kNone) continue;
    const std::uint64_t time = std::min(std::max(record.time, start) - start, snapshot_.run.duration);
    samples.push_back({time, record.weight, totals_[record.total], record.cpu});
  }
  std::ranges::stable_sort(samples, {}, &report::TimedSample::time);
}

void SnapshotBuilder::add_uncovered_cpu(const Uncovered& uncovered) {
  const Index event = events_[index_of(Event::cpu)];
  if (event == kNone || uncovered.weight == 0) return;
  const Index owner = uncovered.tid != 0 ? thread(uncovered.process, uncovered.tid, uncovered.thread_name) : kNone;
  snapshot_.run.totals.push_back({event, marker_stack(uncovered.marker, kNone), owner, kNone, 0, uncovered.weight});
  cpu_by_process_[uncovered.process] += uncovered.weight;
  cpu_ += uncovered.weight;
}

void SnapshotBuilder::add_unsampled_cpu(std::uint64_t at_least) {
  std::uint64_t used = 0;
  for (store::Id id = 1; id < tracked_.all().size(); ++id) used += tracked_.cpu_used(id);
  used = std::max(used, at_least);

  for (store::Id id = 1; id < tracked_.all().size() && cpu_ < used; ++id) {
    const auto covered = cpu_by_process_[id] + static_cast<std::uint64_t>(store_.processes()[id].cpu_carried.load());
    const auto missing = static_cast<std::int64_t>(tracked_.cpu_used(id) - covered);
    // Which thread used it is known only where a single one has samples.
    const auto first = threads_.lower_bound({id, std::numeric_limits<pid_t>::min()});
    const bool has_one =
        first != threads_.end() && std::next(first) == threads_.lower_bound({id + 1, 0}) && first->first.first == id;
    if (missing <= 0) continue;
    add_uncovered_cpu(
        {Marker::unsampled, id, has_one ? first->first.second : 0, "", std::min<std::uint64_t>(missing, used - cpu_)});
  }
  if (cpu_ < used) add_uncovered_cpu({.marker = Marker::unsampled, .weight = used - cpu_});
}

}  // namespace stacktap

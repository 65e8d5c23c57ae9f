#include "record/period/snapshot_builder.h"

#include <algorithm>
#include <cstring>

#include "core/arch/native/system_call_site.h"
#include "record/period/absurd_counts.h"
#include "record/period/carry_over.h"
#include "record/period/notices.h"
#include "record/period/placed_wait.h"
#include "record/period/running_wall_time.h"
#include "record/period/sample_labels.h"
#include "record/system/clock.h"
#include "report/model/labels.h"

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
    case store::kKernel:
      return Marker::kernel;
    default:
      return Marker::table_full;
  }
}

const char* name_of(Unit unit) {
  if (unit == Unit::nanoseconds) return "nanoseconds";
  return unit == Unit::bytes ? "bytes" : "count";
}

}  // namespace

Accounted::Accounted(std::uint64_t start)
    : period_start(start), until(start), to_date(read_clock(CLOCK_REALTIME).value_or(0) - now()) {}

void Accounted::end_period() {
  period_start = until;
  only_threads.clear();
  generated_locations.clear();
}

SnapshotBuilder::SnapshotBuilder(Targets& targets, const store::Store& view, const Accounted& before, std::uint64_t end,
                                 Part part)
    : store_(view),
      tracked_(targets.processes),
      module_files_(targets.modules),
      part_(part),
      start_(before.period_start),
      snapshot_{{.command = targets.command,
                 .start_time = static_cast<std::int64_t>(start_ + before.to_date),
                 .duration = std::max(end, before.until) - start_}},
      accounted_(before) {
  accounted_.until = std::max(end, before.until);
  add_events();
  add_totals();
  if (live_event_ != kNone) add_live_totals();
  // A process that got no sample was profiled all the same.
  for (store::Id id = 1; id < tracked_.all().size(); ++id) {
    const TrackedProcess& tracked = tracked_.all()[id];
    if (tracked.inner_pid != 0 && (tracked.handle || tracked.last_ran >= before.until)) static_cast<void>(process(id));
  }
  // A program may write its perf map late, so the last part asks for these names again.
  for (const store::Id id : before.generated_locations) {
    if (part == Part::last) static_cast<void>(location(id));
  }
}

void SnapshotBuilder::add_events() {
  const Plan& plan = store_.settings().plan;
  std::vector<Event> recorded(plan.events().begin(), plan.events().end());
  if (plan.records(Event::cpu) && std::ranges::count(recorded, Event::cpu) == 0) recorded.push_back(Event::cpu);
  events_.fill(kNone);
  const auto add_holders = [&] {
    if (!plan.records(Event::lock)) return;
    holders_event_ =
        append(snapshot_.run.events, {report::kLockHolders, name_of(Unit::nanoseconds), plan.interval(Event::lock)});
  };
  // The holders come after the events that were asked for, which so keep their columns in pprof's format.
  for (const Event event : recorded) {
    if (std::ranges::count(plan.events(), event) == 0) add_holders();
    report::Event described{std::string(info_of(event).name), name_of(info_of(event).unit), plan.interval(event), "",
                            losses_of(store_, event)};
    const Index index = events_[index_of(event)] = append(snapshot_.run.events, described);
    if (event == Event::alloc) {
      described.name = report::kLiveBytes;
      if (plan.tracks_live) live_event_ = append(snapshot_.run.events, described);
      objects_event_ =
          append(snapshot_.run.events, {report::kAllocatedObjects, name_of(Unit::count), 0, "", described.losses});
    }
    const store::Amount& rest = store_.half_header().without_stack[index_of(event)];
    if (rest.weight == 0) continue;
    snapshot_.run.totals.push_back(
        {index, marker_stack(Marker::table_full, kNone), kNone, kNone, rest.samples, rest.weight});
    accounted_.weight[index_of(event)] += snapshot_.run.totals.back().weight;
  }
  if (holders_event_ == kNone) add_holders();
}

report::Total SnapshotBuilder::empty_total(const store::Account& account) {
  report::Total total{
      .event = events_[index_of(account.event)], .stack = stack(account.stack), .labels = labels(account)};
  if (account.event == Event::lock && (account.tag & store::kHolderTag) != 0) total.event = holders_event_;
  if (account.cut_short != 0 || total.stack == kNone) total.stack = marker_stack(Marker::table_full, total.stack);
  if (account.thread != store::kNoId && account.thread < store_.threads().size()) {
    const store::ThreadRecord owner = store_.threads()[account.thread];
    total.thread = thread(owner.process, owner.tid, {owner.name.data(), strnlen(owner.name.data(), owner.name.size())});
  }
  return total;
}

void SnapshotBuilder::add_to_total(store::Id id, std::uint64_t samples, std::uint64_t weight) {
  // Without weight, it is not whole yet, or the loser of a race to insert.
  if (id == store::kNoId || id >= totals_.size() || weight == 0) return;
  const store::Account account = store_.totals().at(id)->account;
  if (index_of(account.event) >= events_.size() || (account.event == Event::alloc && account.tag != 0)) return;
  if (events_[index_of(account.event)] == kNone) {
    if (account.event != Event::wall) return;
    const report::Total place = empty_total(account);
    snapshot_.run.waits.push_back(
        {0, place.stack, place.thread, place.labels, std::min<std::uint64_t>(weight, UINT32_MAX)});
    return;
  }

  accounted_.weight[index_of(account.event)] += weight;
  if (account.event == Event::cpu && account.thread < store_.threads().size()) {
    accounted_.cpu_by_process[store_.threads()[account.thread].process] += weight;
  }
  if (store_.is_paused_stack(account.stack)) return;
  if (totals_[id] == kNone) totals_[id] = append(snapshot_.run.totals, empty_total(account));
  snapshot_.run.totals[totals_[id]].samples += samples;
  snapshot_.run.totals[totals_[id]].weight += weight;
}

void SnapshotBuilder::add_totals() {
  totals_.assign(store_.totals().end(), kNone);
  for (store::Id id = 1; id < totals_.size(); ++id) {
    const store::Amount& amount = store_.totals().at(id)->amount;
    const std::uint64_t weight = amount.weight.load(std::memory_order_acquire);
    add_to_total(id, amount.samples, weight);
    if (totals_[id] == kNone || snapshot_.run.totals[totals_[id]].event != events_[index_of(Event::alloc)]) continue;
    report::Total objects = snapshot_.run.totals[totals_[id]];
    objects.event = objects_event_;
    objects.weight = amount.objects;
    snapshot_.run.totals.push_back(objects);
  }
}

void SnapshotBuilder::add_live_totals() {
  for (const auto& [account, samples, weight] : live_amounts(store_)) {
    const report::Total place = empty_total(account);
    snapshot_.run.totals.push_back({live_event_, place.stack, place.thread, place.labels, samples, weight});
  }
}

constexpr int kNoCallThere = -1;

std::optional<int> SnapshotBuilder::system_call_at(store::Id stack) {
  const store::NodeRecord* leaf = store_.nodes().at(stack);
  if (leaf == nullptr) return std::nullopt;
  const auto [entry, is_new] = calls_.try_emplace(leaf->locations[0]);
  if (!is_new) return entry->second;
  const Index index = location(entry->first);
  const report::SnapshotLocation& place = snapshot_.locations[index];
  SystemCallSite code{};
  if (place.module != kNone && read_at_address(snapshot_.modules[place.module].fd, place.address - code.size(), code))
    entry->second = is_surely_no_call(code) ? kNoCallThere : system_call_number(code);
  return entry->second;
}

Index SnapshotBuilder::labels(const store::Account& account) {
  const std::uint64_t tag = account.event == Event::alloc ? 0 : account.tag & ~store::kHolderTag;
  const bool is_cpu_time = account.event == Event::cpu || account.event == Event::trace;
  const store::LabelRecord* own = store_.labels().at(account.labels);
  if (tag == 0 && own == nullptr) return kNone;
  const bool is_in_call = is_cpu_time && tag == store::kSystemCallTag && account.cut_short == 0;
  const auto call = is_in_call ? system_call_at(account.stack) : std::nullopt;
  auto [entry, is_new] =
      labels_.try_emplace({account.event, tag, call, account.labels}, static_cast<Index>(snapshot_.run.labels.size()));
  if (!is_new) return entry->second;

  report::Labels& labels = snapshot_.run.labels.emplace_back();
  if (tag != 0 && is_cpu_time) labels = kernel_labels(call == kNoCallThere ? store::kPageFaultTag : tag, call);
  if (tag != 0 && account.event == Event::wall) labels = labels_of(store::WallTag::unpack(tag));
  if (tag != 0 && account.event == Event::lock) {
    const auto lock = store::LockTag::unpack(tag);
    labels = lock_labels(tag);
    if (lock.in_module) name_after(entry->second, static_cast<store::Id>(lock.place));
  }
  if (own != nullptr) std::ranges::move(labels_of(*own), std::back_inserter(labels));
  return entry->second;
}

void SnapshotBuilder::name_after(Index labels, store::Id variable) {
  const store::LocationRecord* place = store_.locations().at(variable);
  if (place == nullptr) return;
  const std::uint64_t key = place->key;
  snapshot_.data.push_back({labels, module(static_cast<store::Id>(key >> store::LocationRecord::kAddressBits)),
                            key & store::LocationRecord::kAddressMask});
}

void SnapshotBuilder::add_wait(const PlacedWait& placed) {
  const auto& [process_id, tid, name] = placed.thread;
  const Index labels = append(snapshot_.run.labels, report::labels_of(placed.wait));
  name_after(labels, placed.variable);
  const Index owner = tid == 0 ? kNone : thread(process_id, tid, {name.data(), strnlen(name.data(), name.size())});
  snapshot_.run.waits.push_back({0, stack(store_.intern_stack(placed.locations).id), owner, labels, 1});
}

// The agent and the recorder may know one file by two paths.
Index SnapshotBuilder::module(store::Id id) {
  auto [entry, is_new] = modules_.try_emplace(id);
  if (!is_new) return entry->second;
  report::SnapshotModule described = module_files_.describe(id, files_);
  const auto twin = modules_by_build_id_.find(described.build_id);
  if (twin != modules_by_build_id_.end()) return entry->second = twin->second;
  if (!described.build_id.empty() && described.fd >= 0)
    modules_by_build_id_[described.build_id] = static_cast<Index>(snapshot_.modules.size());
  return entry->second = append(snapshot_.modules, std::move(described));
}

Index SnapshotBuilder::marker_location(Marker marker) {
  auto [entry, is_new] = markers_.try_emplace(marker);
  if (is_new) entry->second = append(snapshot_.locations, {marker});
  return entry->second;
}

Index SnapshotBuilder::location(store::Id id) {
  const store::LocationRecord* record = store_.locations().at(id);
  if (record == nullptr) return marker_location(marker_of(id));
  if (id >= locations_.size()) locations_.resize(id + std::size_t{1}, kNone);
  if (locations_[id] != kNone) return locations_[id];
  const std::uint64_t key = record->key;
  const auto module_id = static_cast<store::Id>(key >> store::LocationRecord::kAddressBits);
  const std::uint64_t address = key & store::LocationRecord::kAddressMask;
  if (module_id == store::kNamedModule)
    return locations_[id] = append(snapshot_.locations, named_location(store::NamedPlace::unpack(address)));
  const Index owner = module(module_id);
  if (snapshot_.modules[owner].kind == report::ModuleKind::generated) accounted_.generated_locations.insert(id);
  return locations_[id] = append(snapshot_.locations, {Marker::none, owner, address});
}

report::SnapshotLocation SnapshotBuilder::named_location(store::NamedPlace place) {
  const auto [entry, is_new] = functions_.try_emplace(place.function, kNone);
  if (const auto text = is_new ? store::text_of(store_, place.function) : std::nullopt) {
    entry->second = append(snapshot_.functions, {text->language, text->origin, std::string(text->name),
                                                 std::string(text->file), text->first_line});
  }
  return {.function = entry->second, .line = place.line, .inlined = place.inlined && entry->second != kNone};
}

Index SnapshotBuilder::marker_stack(Marker marker, Index parent) {
  return tree_.intern(parent, marker_location(marker));
}

Index SnapshotBuilder::stack(store::Id id) {
  if (store_.nodes().at(id) == nullptr) return kNone;
  if (id >= stacks_.size()) stacks_.resize(id + std::size_t{1}, kNone);
  // A parent is always older than its child. That also ends any cycle in scribbled memory.
  std::vector<store::Id> path;
  while (id != store::kNoId && stacks_[id] == kNone) {
    path.push_back(id);
    const store::Id parent = store_.nodes().at(id)->parent;
    id = parent < id && path.size() < kMostNodesInStack ? parent : store::kNoId;
  }
  Index leaf = stacks_[id];
  for (auto next = path.rbegin(); next != path.rend(); ++next) {
    const store::NodeRecord node = *store_.nodes().at(*next);
    const auto frames = node.frames();
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) leaf = tree_.intern(leaf, location(*frame));
    stacks_[*next] = leaf;
  }
  return leaf;
}

Index SnapshotBuilder::process(store::Id id) {
  auto [entry, is_new] = processes_.try_emplace(id);
  if (!is_new) return entry->second;
  report::Process described{0, "[unknown]"};
  if (const TrackedProcess* tracked = tracked_.find(id); tracked != nullptr && tracked->inner_pid != 0) {
    described = {tracked->pid != 0 ? tracked->pid : tracked->inner_pid, tracked->name};
  }
  described.image = id;
  return entry->second = append(snapshot_.run.processes, described);
}

Index SnapshotBuilder::thread(store::Id process_id, pid_t tid, const std::string& name) {
  auto [entry, is_new] = threads_.try_emplace({process_id, tid});
  if (!is_new) return entry->second;
  const auto only = accounted_.only_threads.try_emplace(process_id, tid, name).first;
  if (only->second.first != tid) only->second = {};
  const std::string given(store::runtime_thread_name(store_, process_id, tid));
  return entry->second = append(snapshot_.run.threads, {process(process_id), tid, given.empty() ? name : given});
}

std::uint64_t SnapshotBuilder::since_start(std::uint64_t time) const {
  return std::min(std::max(time, start_) - start_, snapshot_.run.duration);
}

void SnapshotBuilder::add_trace(const store::TraceRecord& record) {
  if (record.account.event != Event::trace) return;
  report::Run& run = snapshot_.run;
  report::Trace trace;
  for (const auto& ends : std::span(record.path).first(std::min<std::size_t>(record.stretches, record.path.size()))) {
    const auto [entry, is_new] = stretches_.try_emplace(ends);
    if (is_new) entry->second = append(run.stretches, {location(ends.front()), location(ends.back())});
    trace.push_back(entry->second);
  }
  report::Total total = empty_total(record.account);
  total.samples = 1;
  total.weight = record.weight;
  if (!trace.empty()) total.trace = append(run.traces, std::move(trace));
  run.timeline.push_back({since_start(record.time), record.weight, append(run.totals, total), record.cpu});
}

void SnapshotBuilder::add_timeline(const std::deque<store::TimelineRecord>& timeline) {
  auto& samples = snapshot_.run.timeline;
  samples.reserve(timeline.size());
  for (const store::TimelineRecord& record : timeline) {
    if (record.half != store_.half_index() || record.total >= totals_.size() || totals_[record.total] == kNone)
      continue;
    samples.push_back({since_start(record.time), record.weight, totals_[record.total], record.cpu});
  }
}

void SnapshotBuilder::add_uncovered_cpu(const Uncovered& uncovered) {
  if (part_ == Part::last) add_cpu_without_samples(uncovered);
}

void SnapshotBuilder::add_cpu_without_samples(const Uncovered& uncovered) {
  const Index event = events_[index_of(Event::cpu)];
  if (event == kNone || uncovered.weight == 0) return;
  const Index owner = uncovered.tid != 0 ? thread(uncovered.process, uncovered.tid, uncovered.thread_name) : kNone;
  snapshot_.run.totals.push_back({event, marker_stack(uncovered.marker, kNone), owner, kNone, 0, uncovered.weight});
  accounted_.cpu_by_process[uncovered.process] += uncovered.weight;
  cpu_ += uncovered.weight;
}

void SnapshotBuilder::add_unsampled_cpu() {
  const std::uint64_t used = tracked_.cpu_used();
  for (store::Id id = 1; id < tracked_.all().size() && cpu_ < used; ++id) {
    // The samples of a process that runs on may still catch up with its clock.
    if (part_ == Part::inner && tracked_.all()[id].ended_at == 0) continue;
    const auto covered =
        accounted_.cpu_by_process[id] + static_cast<std::uint64_t>(store_.processes()[id].cpu_carried.load());
    const auto missing = static_cast<std::int64_t>(tracked_.cpu_used(id) - covered);
    if (missing <= 0) continue;
    // Which thread used it is known only where a single one has samples.
    const auto only = accounted_.only_threads.find(id);
    const auto [tid, name] = only != accounted_.only_threads.end() ? only->second : std::pair<pid_t, std::string>();
    add_cpu_without_samples({Marker::unsampled, id, tid, name, std::min<std::uint64_t>(missing, used - cpu_)});
  }
  if (cpu_ < used) add_uncovered_cpu({.marker = Marker::unsampled, .weight = used - cpu_});
}

void SnapshotBuilder::add_unsampled_count(Event event, std::uint64_t at_least, std::uint64_t known_extra) {
  std::uint64_t& counted = accounted_.weight[index_of(event)];
  std::uint64_t& unsampled = accounted_.unsampled[index_of(event)];
  const std::uint64_t missing = std::max({counted - unsampled + known_extra, at_least, counted}) - counted;
  if (missing == 0 || part_ == Part::inner) return;
  snapshot_.run.totals.push_back(
      {events_[index_of(event)], marker_stack(Marker::unsampled, kNone), kNone, kNone, 0, missing});
  counted += missing;
  unsampled += missing;
}

OpenSnapshot SnapshotBuilder::finish() {
  add_unsampled_cpu();
  clear_absurd_counts(run());
  if (const Index wall = events_[index_of(Event::wall)]; wall != kNone) {
    const bool keeps_cpu = std::ranges::count(store_.settings().plan.events(), Event::cpu) != 0;
    make_cpu_part_of_wall(run(), events_[index_of(Event::cpu)], wall, keeps_cpu);
  }
  run().stacks = std::move(tree_).take();
  run().method = tracked_.method();
  run().target_user = tracked_.user_outside();
  return {std::move(snapshot_), std::move(files_)};
}

}  // namespace stacktap

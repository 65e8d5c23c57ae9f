// One process's view of the store: the shared memory in which a profile is collected.
#pragma once

#include <linux/futex.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "core/store/intern_table.h"
#include "core/store/path_key.h"
#include "core/store/records.h"
#include "core/store/ring.h"
#include "core/store/tags.h"

namespace stacktap::store {

/// Changes with any change to the store's layout or to the control protocol.
inline constexpr std::uint32_t kInterfaceVersion = 4;
inline constexpr std::uint64_t kMagic = 0x7061'7473'0000'0000 | kInterfaceVersion;

struct InternedStack {
  Id id;           ///< The leaf, or the outer frames that the table holds.
  bool cut_short;  ///< There was no room for the rest.
};

/// Every method is async-signal-safe, and any number of threads and processes may call them at once.
class Store {
 public:
  static constexpr std::uint32_t kMostTimelineRings = 256;
  static constexpr std::size_t kCellsPerSpanRing = 1U << 14U;

  Store() = default;

  /// How large the memory for `settings` is.
  [[nodiscard]] static std::size_t size_for(const Settings& settings) noexcept {
    Store measured;
    measured.settings_ = settings;
    return measured.lay_out(0);
  }

  /// Makes a store in zeroed memory of `size_for(settings)` bytes.
  [[nodiscard]] static std::optional<Store> create(std::span<std::byte> memory, const Settings& settings) noexcept {
    reinterpret_cast<Header*>(memory.data())->settings = settings;
    return open(memory);
  }

  /// nullopt unless `memory` holds a store of this version.
  [[nodiscard]] static std::optional<Store> open(std::span<std::byte> memory) noexcept {
    if (memory.size() < sizeof(Header)) return std::nullopt;
    Store store;
    store.memory_ = memory;
    store.settings_ = reinterpret_cast<const Header*>(memory.data())->settings;
    const Settings& settings = store.settings_;
    const bool sane =
        settings.magic == kMagic && settings.plan.frames >= kFewestFrames && settings.plan.frames <= kMostFrames &&
        std::has_single_bit(settings.timeline_rings) && settings.timeline_rings <= kMostTimelineRings &&
        settings.tick != 0 && settings.plan.signal > 0 && settings.plan.signal < NSIG &&
        settings.plan.asked_count <= kMostEventsAtOnce &&
        std::ranges::all_of(settings.plan.asked, [](Event event) { return index_of(event) < kEvents.size(); });
    if (!sane || store.lay_out(reinterpret_cast<std::uintptr_t>(memory.data())) != memory.size()) return std::nullopt;
    return store;
  }

  /// A view holds the stacks, totals and threads of one part, and their ids mean nothing in another.
  [[nodiscard]] std::uint32_t part() const noexcept { return part_; }
  [[nodiscard]] std::uint32_t current_part() const noexcept { return header_->part.load(); }
  void turn_to(std::uint32_t part) noexcept { part_ = part; }

  /// Empties this part's tables, for the part after next. Nobody may be writing to them.
  void clear_part() const noexcept {
    half().nodes.clear();
    half().totals.clear();
    std::memset(static_cast<void*>(&half_header()), 0, sizeof(HalfHeader));
  }

  [[nodiscard]] std::span<std::byte> memory() const noexcept { return memory_; }
  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  [[nodiscard]] Header& header() const noexcept { return *header_; }
  [[nodiscard]] Id half_index() const noexcept { return part_ & 1U; }
  [[nodiscard]] HalfHeader& half_header() const noexcept { return header_->halves[half_index()]; }
  [[nodiscard]] const InternTable<LabelRecord>& labels() const noexcept { return labels_; }
  [[nodiscard]] const InternTable<ModuleRecord>& modules() const noexcept { return modules_; }
  [[nodiscard]] const InternTable<LocationRecord>& locations() const noexcept { return locations_; }
  [[nodiscard]] const InternTable<FunctionRecord>& functions() const noexcept { return functions_; }
  [[nodiscard]] std::span<char> function_text() const noexcept { return function_text_; }
  [[nodiscard]] const InternTable<ThreadNameRecord>& thread_names() const noexcept { return thread_names_; }
  [[nodiscard]] const InternTable<NodeRecord>& nodes() const noexcept { return half().nodes; }
  [[nodiscard]] const InternTable<TotalRecord>& totals() const noexcept { return half().totals; }
  [[nodiscard]] std::span<ProcessRecord> processes() const noexcept { return processes_; }
  [[nodiscard]] std::span<ThreadRecord> threads() const noexcept { return half().threads; }
  [[nodiscard]] std::span<ThreadSlot> slots() const noexcept { return slots_; }
  [[nodiscard]] std::span<std::byte> file_rules() const noexcept { return file_rules_; }
  [[nodiscard]] const Ring<LogRecord>& log() const noexcept { return log_; }
  /// Only if the plan tracks what is live. It is one ring, so that a block's allocation comes before its end.
  [[nodiscard]] const Ring<BlockRecord>& blocks() const noexcept { return blocks_; }

  /// Only if the plan records `trace`.
  [[nodiscard]] const Ring<TraceRecord>& traces() const noexcept { return traces_; }

  /// A ring per CPU, so that no cache line is written by every sample.
  [[nodiscard]] Ring<TimelineRecord> timeline(std::uint32_t cpu) const noexcept {
    const std::size_t ring = cpu & (settings_.timeline_rings - 1);
    return {timeline_heads_[ring], timeline_cells_.subspan(ring * cells_per_ring_, cells_per_ring_)};
  }

  /// Threads spread their spans over kSpanRings rings.
  [[nodiscard]] Ring<SpanRecord> spans(std::uint32_t thread) const noexcept {
    const std::size_t ring = thread % kSpanRings;
    return {span_heads_[ring], span_cells_.subspan(ring * kCellsPerSpanRing, kCellsPerSpanRing)};
  }

  /// False once the profile was stopped, or its recorder has died.
  [[nodiscard]] bool sampling() const noexcept {
    return header_->stopped.load(std::memory_order_relaxed) == 0 && recorder_alive();
  }
  [[nodiscard]] bool recorder_alive() const noexcept {
    return (header_->recorder_futex.load(std::memory_order_relaxed) & FUTEX_OWNER_DIED) == 0;
  }

  /// While it is, samples are charged to the stack kPaused, which no report shows.
  [[nodiscard]] bool paused() const noexcept { return header_->paused.load(std::memory_order_relaxed) != 0; }

  /// A child joins when it first runs, which may be after its parent's end. So the parent counts it before starting it,
  /// and it is counted off once it has its ProcessRecord, or has failed to start.
  void expect_child() const noexcept { ++header_->children_expected; }
  void stop_expecting_child() const noexcept { --header_->children_expected; }

  /// kNoId if there is no room.
  [[nodiscard]] Id add_thread(const ThreadRecord& thread) const noexcept {
    const Id id = take_id(half_header().threads_taken, static_cast<Id>(threads().size()));
    if (id != kNoId) threads()[id] = thread;
    return id;
  }

  /// kTableFull if there is no room.
  [[nodiscard]] Id intern_location(Id module, std::uint64_t address, Id reserve = 0) const noexcept {
    const std::uint64_t key =
        std::uint64_t{module} << LocationRecord::kAddressBits | (address & LocationRecord::kAddressMask);
    const Id id = module == kNoId ? kNoId
                                  : locations_.intern(
                                        key, [](LocationRecord&) {}, reserve);
    return id == kNoId ? kTableFull : id;
  }

  /// Returns the id of `locations` (leaf first), adding the stack if it is new. A reader in another process sees a
  /// new stack whole or not at all. A known stack costs one look-up, because a node's key hashes its whole path.
  [[nodiscard]] InternedStack intern_stack(std::span<const Id> locations) const noexcept {
    const Id known = nodes().find(key_of_path(locations));
    return known != kNoId ? InternedStack{known, false} : add_stack(locations);
  }

  /// The stack that has `location` below the leaf of `stack`; kNoId if there is no room.
  [[nodiscard]] Id extend_stack(Id stack, Id location) const noexcept {
    const NodeRecord* shared = nodes().at(stack);
    if (shared == nullptr) return kNoId;
    const NodeRecord leaf = *shared;
    const std::size_t kept = leaf.frames().size() % NodeRecord::kFrames;
    std::array<Id, NodeRecord::kFrames> frames{location};
    for (std::size_t i = 0; i < kept; ++i) frames[i + 1] = leaf.locations[i];
    return intern_node(key_of_child(leaf.key, location), kept != 0 ? leaf.parent : stack,
                       std::span(frames).first(kept + 1), node_reserve());
  }

  /// Adds to the total of `account`. Short of room it drops the thread, then the stack, but never the amount.
  /// Returns the total's id, or kNoId in the last case.
  Id charge(const Account& account, std::uint64_t samples, std::uint64_t weight,
            std::uint64_t objects = 0) const noexcept {
    const Id total = find_total(account, samples);
    add_to(total, account.event, samples, weight, objects);
    return total;
  }

  /// The two halves of `charge`, for a caller that learns the weight later.
  [[nodiscard]] Id find_total(Account account, std::uint64_t samples) const noexcept {
    Loss loss = account.cut_short != 0 ? Loss::table_full : Loss::kinds;
    Id id = intern_total(account, totals().capacity() / 4);
    if (id == kNoId) {
      account.thread = account.labels = kNoId;
      if (account.event == Event::lock) account.tag &= kHolderTag;
      id = intern_total(account, 0);
      loss = id == kNoId ? Loss::stack_unknown : std::min(loss, Loss::thread_unknown);
    }
    if (loss != Loss::kinds) count_loss(account.event, loss, samples);
    return id;
  }
  void add_to(Id total, Event event, std::uint64_t samples, std::uint64_t weight,
              std::uint64_t objects = 0) const noexcept {
    TotalRecord* record = totals().at(total);
    Amount& amount = record != nullptr ? record->amount : half_header().without_stack[index_of(event)];
    if (objects != 0) amount.objects.fetch_add(objects, std::memory_order_release);
    amount.samples.fetch_add(samples, std::memory_order_release);
    amount.weight.fetch_add(weight, std::memory_order_release);
  }

  /// Charges one sample, and puts it on the timeline.
  void add_sample(const Account& account, std::uint64_t weight, std::uint64_t time, std::uint32_t cpu) const noexcept {
    if (const Id total = charge(account, 1, weight)) add_to_timeline(total, weight, time, cpu);
  }
  void add_to_timeline(Id total, std::uint64_t weight, std::uint64_t time, std::uint32_t cpu) const noexcept {
    timeline(cpu).push({time, weight, total, half_index(), cpu});
  }

  [[nodiscard]] bool is_paused_stack(Id stack) const noexcept {
    const NodeRecord* node = nodes().at(stack);
    return node != nullptr && node->locations[0] == kPaused;
  }

  /// Of the period so far, and of every event.
  [[nodiscard]] std::uint64_t samples() const noexcept {
    std::uint64_t count = half_header().earlier_samples;
    for (Id id = 1; id < totals().end(); ++id) {
      const TotalRecord& total = *totals().at(id);
      const std::uint64_t samples = total.amount.samples;
      if (samples == 0) continue;
      const bool is_bookkeeping = (total.account.event == Event::alloc && total.account.tag != 0) ||
                                  (total.account.event == Event::lock && (total.account.tag & kHolderTag) != 0);
      if (!is_bookkeeping && !is_paused_stack(total.account.stack)) count += samples;
    }
    for (const Amount& rest : half_header().without_stack) count += rest.samples;
    return count;
  }

  void count_loss(Event event, Loss loss, std::uint64_t samples = 1) const noexcept {
    half_header().losses[index_of(event)][static_cast<std::size_t>(loss)].fetch_add(samples, std::memory_order_relaxed);
  }

 private:
  struct Half {
    InternTable<NodeRecord> nodes;
    InternTable<TotalRecord> totals;
    std::span<ThreadRecord> threads;
  };
  [[nodiscard]] const Half& half() const noexcept { return halves_[half_index()]; }

  /// Carves consecutive arrays out of the memory at an address.
  class Carver {
   public:
    explicit Carver(std::uintptr_t base) noexcept : base_(base) {}
    template <class T>
    std::span<T> take(std::size_t count) noexcept {
      constexpr std::size_t kLine = 64;
      T* first = reinterpret_cast<T*>(base_ + size_);
      size_ += (count * sizeof(T) + kLine - 1) / kLine * kLine;
      return {first, count};
    }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }

   private:
    std::uintptr_t base_;
    std::size_t size_ = 0;
  };

  /// Points every member into the memory at `base`, and returns the size. With `base == 0` it only measures.
  std::size_t lay_out(std::uintptr_t base) noexcept {
    constexpr std::size_t kProcesses = 1U << 17U;
    constexpr std::size_t kThreads = 1U << 17U;
    constexpr std::size_t kModules = 1U << 13U;
    constexpr std::size_t kLogRecords = 512;
    constexpr std::size_t kBlockRecords = 1U << 16U;
    constexpr std::size_t kTraceRecords = 1U << 12U;
    constexpr std::size_t kFewestEntries = 4096;
    constexpr std::size_t kFewestNodes = 4;
    constexpr std::size_t kTimelineCells = 1U << 15U;
    constexpr std::size_t kFewestCellsPerRing = 1024;
    constexpr std::size_t kFileRuleBytes = 16U << 20U;  // About 250,000 functions.
    constexpr std::size_t kThreadNames = 1U << 14U;
    constexpr std::size_t kTextPerFunction = 96;
    static Header unmapped;

    Carver carver(base);
    header_ = carver.take<Header>(1).data();
    Header& header = base == 0 ? unmapped : *header_;
    const auto table = [&]<class Entry>(InternTable<Entry>& member, std::size_t entries, std::atomic<Id>& taken) {
      const auto buckets = carver.take<std::atomic<Id>>(std::bit_ceil(entries / 2));
      member = {buckets, carver.take<Entry>(entries + 1), taken};
    };
    const std::size_t frames = settings_.plan.frames;
    table(modules_, kModules, header.modules_taken);
    table(locations_, std::max(frames / 2, kFewestEntries), header.locations_taken);
    table(labels_, kLabelSets, header.labels_taken);
    for (std::size_t i = 0; i < halves_.size(); ++i) {
      table(halves_[i].nodes, std::max(frames / 8, kFewestNodes), header.halves[i].nodes_taken);
      table(halves_[i].totals, std::max(frames / 8, kFewestEntries), header.halves[i].totals_taken);
      halves_[i].threads = carver.take<ThreadRecord>(kThreads);
    }
    processes_ = carver.take<ProcessRecord>(kProcesses);
    slots_ = carver.take<ThreadSlot>(kThreadSlots);
    const auto ring = [&]<class Record>(Ring<Record>& member, std::size_t records) {
      const auto head = carver.take<typename Ring<Record>::Head>(1);
      const auto cells = carver.take<typename Ring<Record>::Cell>(records);
      if (base != 0) member = {head.front(), cells};
    };
    ring(log_, kLogRecords);
    ring(blocks_, settings_.plan.tracks_live ? kBlockRecords : 1);
    ring(traces_, settings_.plan.records(Event::trace) ? kTraceRecords : 1);
    cells_per_ring_ = std::max(kTimelineCells / settings_.timeline_rings, kFewestCellsPerRing);
    timeline_heads_ = carver.take<Ring<TimelineRecord>::Head>(settings_.timeline_rings);
    timeline_cells_ = carver.take<Ring<TimelineRecord>::Cell>(settings_.timeline_rings * cells_per_ring_);
    span_heads_ = carver.take<Ring<SpanRecord>::Head>(kSpanRings);
    span_cells_ = carver.take<Ring<SpanRecord>::Cell>(kSpanRings * kCellsPerSpanRing);
    file_rules_ = carver.take<std::byte>(kFileRuleBytes);
    table(functions_, std::max(frames / 8, kFewestEntries), header.functions_taken);
    function_text_ = carver.take<char>(functions_.capacity() * kTextPerFunction);
    table(thread_names_, kThreadNames, header.thread_names_taken);
    return carver.size();
  }

  /// The last quarter of the nodes is for the outer frames of stacks that have no room.
  [[nodiscard]] Id node_reserve() const noexcept { return nodes().capacity() / 4; }

  [[nodiscard]] Id intern_node(std::uint64_t key, Id parent, std::span<const Id> frames, Id reserve) const noexcept {
    const auto fill = [&](NodeRecord& record) {
      record.parent = parent;
      for (std::size_t i = 0; i < NodeRecord::kFrames; ++i) record.locations[i] = i < frames.size() ? frames[i] : kNoId;
    };
    return nodes().intern(key, fill, reserve);
  }

  [[nodiscard, gnu::noinline]] InternedStack add_stack(std::span<const Id> locations) const noexcept {
    const auto without_id = std::find(locations.rbegin(), locations.rend(), kTableFull);
    InternedStack stack{kNoId, without_id != locations.rend()};
    std::uint64_t key = kKeyOfRoot;
    for (std::span<const Id> rest(without_id.base(), locations.end()); !rest.empty();) {
      auto frames = rest.last(std::min(rest.size(), NodeRecord::kFrames));
      rest = rest.first(rest.size() - frames.size());
      key = key_of_path(frames, key);
      if (const Id node = intern_node(key, stack.id, frames, node_reserve())) {
        stack.id = node;
        continue;
      }
      while (stack.id == kNoId && frames.size() > 1) {
        frames = frames.last(frames.size() / 2);
        stack.id = intern_node(key_of_path(frames), kNoId, frames, 0);
      }
      return {stack.id, true};
    }
    return stack;
  }

  [[nodiscard]] Id intern_total(const Account& account, Id reserve) const noexcept {
    const std::uint64_t key =
        mix(mix(0, std::uint64_t{account.stack} << 32U | account.thread),
            std::uint64_t{account.labels} << 32U | index_of(account.event) << 1U | (account.cut_short != 0 ? 1U : 0U));
    return totals().intern(
        mix(key, account.tag), [&](TotalRecord& record) { record.account = account; }, reserve);
  }

  std::span<std::byte> memory_;
  Settings settings_{};
  Header* header_ = nullptr;
  InternTable<ModuleRecord> modules_;
  InternTable<LocationRecord> locations_;
  InternTable<LabelRecord> labels_;
  InternTable<FunctionRecord> functions_;
  std::span<char> function_text_;
  InternTable<ThreadNameRecord> thread_names_;
  std::array<Half, 2> halves_;
  std::uint32_t part_ = 0;
  std::span<ProcessRecord> processes_;
  std::span<ThreadSlot> slots_;
  std::span<std::byte> file_rules_;
  Ring<LogRecord> log_;
  Ring<BlockRecord> blocks_;
  Ring<TraceRecord> traces_;
  std::span<Ring<TimelineRecord>::Head> timeline_heads_;
  std::span<Ring<TimelineRecord>::Cell> timeline_cells_;
  std::span<Ring<SpanRecord>::Head> span_heads_;
  std::span<Ring<SpanRecord>::Cell> span_cells_;
  std::size_t cells_per_ring_ = 0;
};

}  // namespace stacktap::store

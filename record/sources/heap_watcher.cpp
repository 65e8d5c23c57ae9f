#include "record/sources/heap_watcher.h"

#include <fmt/core.h>
#include <unistd.h>

#include <sstream>

#include "record/system/clock.h"
#include "record/system/procfs.h"
#include "report/text/quantities.h"

namespace stacktap {
namespace {

// No agent reaches these, so they only bound what a scribbled store can cost.
constexpr std::size_t kMostWatchedBlocks = 1U << 22U;
constexpr std::uint64_t kHeaviestBlock = std::uint64_t{1} << 40U;

}  // namespace

report::Lifetime HeapWatcher::lifetime_of(const store::BlockRecord& block) {
  const Origin origin{block.stack_key, {block.process, block.tid}, store::Id{block.labels}, block.cut_short != 0};
  return {.place = origins_.try_emplace(origin, static_cast<report::Index>(origins_.size())).first->second,
          .born = static_cast<std::int64_t>(block.born - start_),
          .samples = 1,
          .bytes = block.weight};
}

void HeapWatcher::end_block(const store::BlockRecord& block, std::uint64_t time) {
  report::Lifetime lifetime = lifetime_of(block);
  lifetime.freed = static_cast<std::int64_t>(std::max(time, start_) - start_);
  freed_.add(lifetime, lifetime.freed);
}

void HeapWatcher::take(const store::BlockRecord& record) {
  Blocks& blocks = live_[record.process];
  if (const auto known = blocks.find(record.address); known != blocks.end()) {
    // A part of a mapping may go, and then the rest comes as a block of its own.
    if (record.freed != 0) known->second.weight = record.weight;
    end_block(known->second, record.freed != 0 ? record.freed : record.born);
    blocks.erase(known);
    --live_count_;
  }
  if (record.freed != 0 || live_count_ == kMostWatchedBlocks) return;
  blocks.emplace(record.address, record);
  most_live_ = std::max(most_live_, ++live_count_);
}

std::uint64_t HeapWatcher::sample() {
  constexpr std::uint64_t kMostStragglers = 64;  // A writer that is held up loses its one record.
  const store::Store& store = targets_.store;
  const std::uint64_t first = cursor_.next;
  const std::uint64_t latest = now() + kSecond;
  std::uint64_t taken = 0;
  store.blocks().drain(cursor_, [&](const store::BlockRecord& record) {
    ++taken;
    if (record.born >= store.settings().start_time && std::max(record.born, record.freed) <= latest &&
        record.weight <= kHeaviestBlock && record.process < store.processes().size())
      take(record);
  });
  has_gap_ = has_gap_ || store.paused();
  if (cursor_.next - first - taken <= kMostStragglers) return kNever;
  // Blocks whose end was lost would read as a leak. So the history starts again, as after an attach.
  live_.clear();
  live_count_ = 0;
  freed_ = {};
  has_gap_ = true;
  restarted_at_ = now();
  return kNever;
}

// What a process leaves when it ends is free again. But the last tenth of the time is spared, so that the workers of a
// program that shuts down keep what they leaked.
void HeapWatcher::end_blocks_of_processes(std::uint64_t time) {
  for (auto entry = live_.begin(); entry != live_.end();) {
    const TrackedProcess* process = targets_.processes.find(entry->first);
    if (process == nullptr || process->ended_at == 0 || process->ended_at > time - (time - start_) / 10) {
      ++entry;
      continue;
    }
    for (const auto& [address, block] : entry->second) end_block(block, process->ended_at);
    live_count_ -= entry->second.size();
    entry = live_.erase(entry);
  }
}

void HeapWatcher::read_memory(std::uint64_t time) {
  static const auto page_size = static_cast<std::uint64_t>(getpagesize());
  report::MemoryReading reading{.time = time - start_};
  for (const auto& [pid, id] : targets_.processes.living()) {
    std::uint64_t resident = 0;
    std::uint64_t shared = 0;
    std::uint64_t data = 0;
    std::uint64_t unused = 0;
    std::istringstream(proc::read(proc::living_thread(pid), "statm")) >> unused >> resident >> shared >> unused >>
        unused >> data;
    reading.resident += (resident - std::min(resident, shared)) * page_size;
    reading.mapped += data * page_size;
  }
  if (reading.resident == 0) return;
  reading.resident -= std::min(reading.resident, most_live_ * store::kBytesPerLiveBlock);
  memory_.push_back(reading);
}

void HeapWatcher::update() {
  constexpr std::uint64_t kReadingsSoFar = 128;
  const std::uint64_t time = now();
  if (time < next_reading_ || targets_.processes.living().empty()) return;
  read_memory(time);
  end_blocks_of_processes(time);
  // With many processes, reading them takes no more than a hundredth of a core.
  const std::uint64_t share_of_core = 3 * kMillisecond * targets_.processes.living().size();
  next_reading_ = time + std::max({10 * kMillisecond, (time - start_) / kReadingsSoFar, share_of_core});
}

void HeapWatcher::catch_up() {
  sample();
  next_reading_ = 0;
  update();
}

void HeapWatcher::fill(SnapshotBuilder& part) {
  sample();
  report::Run& run = part.run();
  report::HeapHistory& heap = run.heap = {.recorded = true, .has_older_blocks = has_gap_, .lifetimes = freed_.all()};
  for (const auto& [process, blocks] : live_) {
    for (const auto& [address, block] : blocks) {
      heap.lifetimes.push_back(lifetime_of(block));
      heap.has_older_blocks = heap.has_older_blocks || block.has_older_blocks != 0;
    }
  }
  end_lifetimes_at(heap.lifetimes, run.duration);

  std::vector<bool> is_used(origins_.size());
  for (const report::Lifetime& lifetime : heap.lifetimes) is_used[lifetime.place] = true;
  std::vector<report::Index> places(origins_.size(), report::kNone);
  auto threads = thread_records(part.store());
  for (const auto& [origin, index] : origins_) {
    const auto& [key, thread, labels, cut_short] = origin;
    const store::Id stack = is_used[index] ? part.store().nodes().find(key) : store::kNoId;
    if (stack == store::kNoId || part.store().is_paused_stack(stack)) continue;
    places[index] = static_cast<report::Index>(heap.places.size());
    heap.places.push_back(part.empty_total({stack, threads[thread], Event::alloc, cut_short, labels}));
    heap.places.back().event = 0;
  }
  for (report::Lifetime& lifetime : heap.lifetimes) lifetime.place = places[lifetime.place];
  std::erase_if(heap.lifetimes, [](const report::Lifetime& lifetime) { return lifetime.place == report::kNone; });

  heap.memory = memory_;
  for (report::MemoryReading& reading : heap.memory) reading.time = std::min(reading.time, run.duration);
  if (restarted_at_ == 0) return;
  run.notes.push_back(
      fmt::format("Blocks were sampled faster than their times could be read, so growth is known only from {} on. "
                  "Raise -i.",
                  report::format_duration(restarted_at_ - start_)));
}

void HeapWatcher::forget_part() {
  origins_.clear();
  freed_ = {};
  memory_.clear();
}

void HeapWatcher::forget_period(std::uint64_t time) {
  start_ = time;
  next_reading_ = restarted_at_ = 0;
}

}  // namespace stacktap

#include "report/model/heap_history.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace stacktap::report {
namespace {

/// `step` is a power of two.
std::int64_t round_up(std::int64_t time, std::uint64_t step) {
  return static_cast<std::int64_t>((static_cast<std::uint64_t>(time) + step - 1) & ~(step - 1));
}

Lifetime shifted(Lifetime lifetime, std::int64_t shift) {
  lifetime.born += shift;
  if (lifetime.freed != Lifetime::kNotFreed) lifetime.freed += shift;
  return lifetime;
}

}  // namespace

void coarsen(std::vector<Lifetime>& lifetimes, std::uint64_t duration) {
  constexpr std::uint64_t kFewestSteps = 128;
  constexpr std::uint64_t kStepsOfAge = 32;
  constexpr std::uint64_t kShortestStep = 1U << 20U;
  const std::uint64_t step = std::bit_floor(std::max(duration / kFewestSteps, kShortestStep));
  for (Lifetime& lifetime : lifetimes) {
    const auto age = static_cast<std::uint64_t>(std::max<std::int64_t>(-lifetime.born, 0));
    lifetime.born = round_up(lifetime.born, std::max(step, std::bit_floor(age / kStepsOfAge)));
    if (lifetime.freed != Lifetime::kNotFreed) lifetime.freed = round_up(lifetime.freed, step);
  }
  std::erase_if(lifetimes, [](const Lifetime& lifetime) { return lifetime.freed <= lifetime.born; });
  const auto key = [](const Lifetime& lifetime) { return std::tuple(lifetime.place, lifetime.born, lifetime.freed); };
  std::ranges::sort(lifetimes, {}, key);
  std::vector<Lifetime> joined;
  for (const Lifetime& lifetime : lifetimes) {
    if (joined.empty() || key(joined.back()) != key(lifetime)) {
      joined.push_back(lifetime);
    } else {
      joined.back().samples += lifetime.samples;
      joined.back().bytes += lifetime.bytes;
    }
  }
  lifetimes = std::move(joined);
}

void end_lifetimes_at(std::vector<Lifetime>& lifetimes, std::uint64_t duration) {
  coarsen(lifetimes, duration);
  const auto end = static_cast<std::int64_t>(duration);
  for (Lifetime& lifetime : lifetimes) {
    lifetime.born = std::min(lifetime.born, end);
    if (lifetime.freed != Lifetime::kNotFreed) lifetime.freed = std::min(lifetime.freed, end);
  }
  std::erase_if(lifetimes, [](const Lifetime& lifetime) { return lifetime.freed <= lifetime.born; });
}

void LifetimeList::add(const Lifetime& lifetime, std::uint64_t duration) {
  lifetimes_.push_back(lifetime);
  if (lifetimes_.size() < most_) return;
  coarsen(lifetimes_, duration);
  most_ = std::max(2 * lifetimes_.size(), kFewestToCoarsen);
}

void HeapMerger::add(const Run& run, const std::vector<Total>& places) {
  constexpr std::int64_t kLatestDate = INT64_MAX / 2;  // So that no sum of times overflows.
  is_whole_ = is_whole_ && run.heap.recorded && run.start_time > 0 && run.start_time < kLatestDate;
  if (!is_whole_) return;
  std::vector<Index> moved_to;
  moved_to.reserve(places.size());
  for (const Total& place : places)
    moved_to.push_back(places_.intern({place.stack, place.thread, place.labels}, place));
  const std::int64_t end = run.start_time + static_cast<std::int64_t>(run.duration);
  const bool is_latest = end >= end_;
  start_ = std::min(start_, run.start_time);
  end_ = std::max(end_, end);
  if (is_latest) live_.clear();
  for (Lifetime lifetime : run.heap.lifetimes) {
    lifetime.place = moved_to[lifetime.place];
    if (lifetime.freed != Lifetime::kNotFreed) {
      freed_.add(shifted(lifetime, run.start_time), end_ - start_);
    } else if (is_latest) {
      live_.push_back(shifted(lifetime, run.start_time));
    }
  }
  for (MemoryReading reading : run.heap.memory) {
    reading.time += run.start_time;
    memory_.push_back(reading);
  }
  has_older_blocks_ = has_older_blocks_ || run.heap.has_older_blocks;
}

HeapHistory HeapMerger::finish() && {
  if (!is_whole_ || end_ == 0) return {};
  HeapHistory heap{true, has_older_blocks_, std::move(places_).take(), std::move(live_), std::move(memory_)};
  heap.lifetimes.insert(heap.lifetimes.end(), freed_.all().begin(), freed_.all().end());
  for (Lifetime& lifetime : heap.lifetimes) lifetime = shifted(lifetime, -start_);
  end_lifetimes_at(heap.lifetimes, end_ - start_);
  for (MemoryReading& reading : heap.memory) reading.time -= start_;
  std::ranges::stable_sort(heap.memory, {}, &MemoryReading::time);
  return heap;
}

}  // namespace stacktap::report

// Keeps a HeapHistory small, and joins those of a run's periods.
#pragma once

#include <cstdint>
#include <vector>

#include "report/model/interned.h"
#include "report/model/run.h"

namespace stacktap::report {

/// Rounds times up to one of 128 to 256 steps of `duration`, and more coarsely long before the start. Lifetimes that
/// become equal are joined, and those that become empty go. What is live at each step stays exact.
void coarsen(std::vector<Lifetime>& lifetimes, std::uint64_t duration);

/// Coarsens, and moves what lies after `duration` to it.
void end_lifetimes_at(std::vector<Lifetime>& lifetimes, std::uint64_t duration);

/// Lifetimes that are coarsened whenever they have grown many.
class LifetimeList {
 public:
  /// `duration` is the time that they span so far.
  void add(const Lifetime& lifetime, std::uint64_t duration);
  [[nodiscard]] const std::vector<Lifetime>& all() const { return lifetimes_; }

 private:
  static constexpr std::size_t kFewestToCoarsen = 1U << 14U;
  std::vector<Lifetime> lifetimes_;
  std::size_t most_ = kFewestToCoarsen;
};

/// Each period has the blocks that were freed in it. Those that were not freed are taken from the latest.
class HeapMerger {
 public:
  /// `places` are those of the run's history, in the terms of the merged run.
  void add(const Run& run, const std::vector<Total>& places);
  /// A run without `--live` leaves no history, since its time would look like time in which nothing grew.
  void add_unwatched() { is_whole_ = false; }
  [[nodiscard]] HeapHistory finish() &&;

 private:
  // Times count from the Unix epoch until `finish`.
  Interned<Total, Index, Index, Index> places_;
  LifetimeList freed_;
  std::vector<Lifetime> live_;
  std::vector<MemoryReading> memory_;
  std::int64_t start_ = INT64_MAX;
  std::int64_t end_ = 0;
  bool has_older_blocks_ = false;
  bool is_whole_ = true;
};

}  // namespace stacktap::report

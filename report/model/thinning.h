// Keeps the timeline and the usages of a long run small as they come. Their sums stay exact.
#pragma once

#include <cstdint>
#include <random>
#include <unordered_map>
#include <vector>

#include "report/model/run.h"

namespace stacktap::report {

/// Of each few entries in a row of one event it keeps one, picked by weight, with the weight of all.
class TimelineThinner {
 public:
  /// `factors` says how many, by event.
  explicit TimelineThinner(const std::vector<std::uint64_t>& factors);

  /// Waits are thinned apart from the event's other entries.
  void add(const TimedSample& sample, Index event, bool is_wait, std::vector<TimedSample>& kept);
  /// `kept` may then be out of order.
  void finish(std::vector<TimedSample>& kept);

 private:
  struct Block {
    std::uint64_t size = 1;
    std::uint64_t count = 0;
    TimedSample picked;
  };

  std::vector<Block> blocks_;  ///< Two for each event.
  std::mt19937 random_;        // NOLINT(cert-msc32-c,cert-msc51-cpp): a report must come out the same each time.
};

/// Joins each `factor` usages in a row of one subject.
class UsageCoarsener {
 public:
  explicit UsageCoarsener(std::uint64_t factor) : factor_(factor) {}

  void add(const Usage& usage, std::vector<Usage>& kept);

 private:
  struct Open {
    std::size_t index = 0;  ///< In `kept`.
    std::uint64_t count = 0;
  };

  std::uint64_t factor_;
  std::unordered_map<std::uint64_t, Open> open_;  ///< By subject.
};

}  // namespace stacktap::report

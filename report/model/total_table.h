// Holds one Total for each event, stack, thread and set of labels.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <vector>

#include "report/model/cost.h"
#include "report/model/stack_interner.h"

namespace stacktap::report {

class TotalTable {
 public:
  /// What becomes of weight without samples. In a part of a run, it may be the rest of a wait that an earlier part
  /// counts.
  enum class Uncounted : std::uint8_t { stays_apart, is_joined };

  TotalTable() = default;
  explicit TotalTable(Uncounted uncounted) : uncounted_(uncounted) {}

  /// Adds `total` to its like, and returns the index of that. Each trace stays apart.
  /// Throws std::runtime_error if an event's sum would overflow, since views add totals up unchecked.
  Index add(const Total& total) {
    if (total.event >= sums_.size()) sums_.resize(total.event + 1);
    Cost& sum = sums_[total.event];
    if (total.samples > INT64_MAX - sum.samples || total.weight > INT64_MAX - sum.weight) overflow();
    sum += {total.samples, total.weight};

    const Index kind = kinds_.intern(
        2 * total.event + (total.samples == 0 && uncounted_ == Uncounted::stays_apart ? 1 : 0), total.labels);
    const Index owner = owners_.intern(kind, total.thread);
    const Index index = places_.intern(total.stack, total.trace == kNone ? 2 * owner : 2 * total.trace + 1);
    if (index == totals_.size()) {
      totals_.push_back(total);
    } else {
      totals_[index].samples += total.samples;
      totals_[index].weight += total.weight;
    }
    return index;
  }

  /// For a change of unit.
  void multiply_weights(Index event, std::uint64_t factor) {
    if (event >= sums_.size()) return;
    if (sums_[event].weight > INT64_MAX / factor) overflow();
    sums_[event].weight *= factor;
    for (Total& total : totals_) total.weight *= total.event == event ? factor : 1;
  }

  [[nodiscard]] std::size_t size() const { return totals_.size(); }
  [[nodiscard]] std::vector<Total> take() && { return std::move(totals_); }

 private:
  [[noreturn]] static void overflow() { throw std::runtime_error("the values add up to more than 2^63 - 1"); }

  Uncounted uncounted_ = Uncounted::stays_apart;
  // Each numbers distinct pairs of indexes.
  StackInterner kinds_;
  StackInterner owners_;
  StackInterner places_;
  std::vector<Total> totals_;
  std::vector<Cost> sums_;  ///< By event.
};

}  // namespace stacktap::report

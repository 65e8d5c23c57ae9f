// The times of samples, drained from the store's rings before they are overwritten.
#pragma once

#include <deque>
#include <functional>

#include "record/sources/source.h"

namespace stacktap {

class Timeline final : public Source {
 public:
  using Observer = std::function<void(const store::TimelineRecord&)>;
  static constexpr std::size_t kMostSamples = 1U << 24U;

  explicit Timeline(const Targets& targets, std::size_t most_samples = kMostSamples)
      : store_(targets.store), most_samples_(most_samples), cursors_(store_.settings().timeline_rings) {}

  /// `observer` sees each sample of the current period as it is drained.
  void set_observer(Observer observer) { observer_ = std::move(observer); }

  std::uint64_t sample() override;
  void catch_up() override;
  void fill(SnapshotBuilder& period) override;
  void forget_period(std::uint64_t /*time*/) override { catch_up(); }

 private:
  const store::Store& store_;
  std::size_t most_samples_;
  std::vector<store::Ring<store::TimelineRecord>::Cursor> cursors_;
  std::deque<store::TimelineRecord> samples_;
  std::uint64_t dropped_until_ = 0;
  Observer observer_;
};

}  // namespace stacktap

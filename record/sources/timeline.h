// The times of samples, drained from the store's rings before they are overwritten.
#pragma once

#include <deque>
#include <functional>

#include "record/sources/source.h"

namespace stacktap {

class Timeline final : public Source {
 public:
  using Observer = std::function<void(const store::TimelineRecord&)>;

  explicit Timeline(const Targets& targets) : store_(targets.store), cursors_(store_.settings().timeline_rings) {}

  /// `observer` sees each sample of the current part as it is drained.
  void set_observer(Observer observer) { observer_ = std::move(observer); }

  std::uint64_t sample() override;
  void catch_up() override { sample(); }
  void enter_part(const store::Store& /*closed*/, std::optional<std::uint64_t> /*period_end*/) override {
    is_closing_ = true;
  }
  void fill(SnapshotBuilder& part) override;
  void forget_part() override;

 private:
  const store::Store& store_;
  std::vector<store::Ring<store::TimelineRecord>::Cursor> cursors_;
  std::deque<store::TimelineRecord> samples_;
  bool is_closing_ = false;  ///< `samples_` has some of the part that has just closed.
  Observer observer_;
};

}  // namespace stacktap

#include "record/sources/timeline.h"

#include "record/system/clock.h"

namespace stacktap {

std::uint64_t Timeline::sample() {
  for (std::uint32_t ring = 0; ring < cursors_.size(); ++ring) {
    store_.timeline(ring).drain(cursors_[ring], [this](const store::TimelineRecord& record) {
      samples_.push_back(record);
      if (observer_ && record.half == store_.half_index()) observer_(record);
    });
  }
  for (; samples_.size() > most_samples_; samples_.pop_front())
    dropped_until_ = std::max(dropped_until_, std::min(samples_.front().time, now()));
  return kNever;
}

// A straggler of the closed period must be gone before its half of the store is used again.
void Timeline::catch_up() {
  sample();
  std::erase_if(samples_, [this](const store::TimelineRecord& record) { return record.half != store_.half_index(); });
}

void Timeline::fill(SnapshotBuilder& period) {
  sample();
  period.run().timeline_start = std::max(dropped_until_, period.start()) - period.start();
  period.add_timeline(samples_);
}

}  // namespace stacktap

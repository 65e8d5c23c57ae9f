#include "record/sources/timeline.h"

namespace stacktap {

std::uint64_t Timeline::sample() {
  for (std::uint32_t ring = 0; ring < cursors_.size(); ++ring) {
    store_.timeline(ring).drain(cursors_[ring], [this](const store::TimelineRecord& record) {
      const bool is_current = record.half == store_.half_index();
      // A straggler of the closed part must be gone before its half of the store is used again.
      if (is_current || is_closing_) samples_.push_back(record);
      if (is_current && observer_) observer_(record);
    });
  }
  return kNever;
}

void Timeline::fill(SnapshotBuilder& part) {
  sample();
  part.add_timeline(samples_);
}

void Timeline::forget_part() {
  is_closing_ = false;
  std::erase_if(samples_, [this](const store::TimelineRecord& record) { return record.half != store_.half_index(); });
}

}  // namespace stacktap

// Reads a ring whose records are too few and too telling to lose one.
#pragma once

#include "core/store/ring.h"
#include "record/system/clock.h"

namespace stacktap {

/// A ring gives up on an unfinished record at the next drain, which may come before a writer that is alive has got a
/// CPU again. This waits for a second.
template <class Record>
class PatientCursor {
 public:
  template <class Take>
  void drain(const store::Ring<Record>& ring, std::uint64_t time, Take take) {
    if (time - moved_at_ < kSecond) cursor_.overdue = 0;
    const std::uint64_t before = cursor_.next;
    ring.drain(cursor_, take);
    if (cursor_.next != before || !was_waiting_) moved_at_ = time;
    was_waiting_ = cursor_.next != cursor_.overdue;
  }

 private:
  typename store::Ring<Record>::Cursor cursor_;
  bool was_waiting_ = false;
  std::uint64_t moved_at_ = 0;  ///< While it waits, when that began.
};

}  // namespace stacktap

#include "record/sinks/recent_periods.h"

#include "record/system/clock.h"
#include "report/model/merger.h"
#include "report/report.h"

namespace stacktap {

void RecentPeriods::add(const report::Profile& period) {
  constexpr std::uint64_t kKept = 60 * kSecond;
  periods_.push_back({report::encode_recording(period), period.run.duration});
  for (covered_ += period.run.duration; covered_ - periods_.front().duration >= kKept; periods_.pop_front()) {
    covered_ -= periods_.front().duration;
  }
}

report::Profile RecentPeriods::with(report::Profile current) const {
  if (periods_.empty()) return current;
  report::Merger merger;
  for (const Period& period : periods_) merger.add(report::decode_recording(period.recording));
  merger.add(current);
  report::Profile merged = std::move(merger).finish();
  merged.run.notes = std::move(current.run.notes);
  return merged;
}

}  // namespace stacktap

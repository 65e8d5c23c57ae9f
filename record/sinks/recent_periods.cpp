#include "record/sinks/recent_periods.h"

#include "record/system/clock.h"
#include "report/model/merger.h"
#include "report/report.h"

namespace stacktap {
namespace {

/// From `start` to the end of `run`.
std::uint64_t time_since(std::int64_t start, const report::Run& run) { return run.start_time + run.duration - start; }

}  // namespace

void RecentPeriods::take(const report::Profile& period) {
  constexpr std::uint64_t kKept = 60 * kSecond;
  periods_.push_back({report::encode_recording(period), period.run.start_time});
  while (periods_.size() > 1 && time_since(periods_[1].start, period.run) >= kKept) periods_.pop_front();
}

report::Profile RecentPeriods::with(report::Profile current, std::uint64_t longest) const {
  const auto fits = [&](const Period& period) { return time_since(period.start, current.run) <= longest; };
  if (std::ranges::none_of(periods_, fits)) return current;
  report::Merger merger;
  for (const Period& period : periods_) {
    if (fits(period)) merger.add(report::decode_recording(period.recording));
  }
  merger.add(current);
  report::Profile merged = std::move(merger).finish();
  merged.run.notes = std::move(current.run.notes);
  return merged;
}

}  // namespace stacktap

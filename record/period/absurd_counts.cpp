#include "record/period/absurd_counts.h"

#include <algorithm>

namespace stacktap {

void clear_absurd_counts(report::Run& run) {
  constexpr std::uint64_t kMost = std::uint64_t{1} << 60U;
  std::vector<std::uint64_t> room(run.events.size(), kMost);
  bool cleared = false;
  const auto check = [&](std::uint64_t& count, std::uint64_t& left) {
    if (count > left) count = 0, cleared = true;
    left -= count;
  };
  for (report::Total& total : run.totals) {
    for (std::uint64_t* count : {&total.samples, &total.weight}) check(*count, room[total.event]);
  }
  std::ranges::fill(room, kMost);
  for (report::TimedSample& sample : run.timeline) check(sample.weight, room[run.totals[sample.total].event]);
  std::uint64_t left = kMost;
  for (report::Event& event : run.events) {
    for (report::Loss& loss : event.losses) check(loss.samples, left);
  }
  for (report::Usage& usage : run.activity.usages) {
    for (std::uint64_t& count : usage.counts.values) check(count, left);
  }
  if (cleared)
    run.notes.emplace_back("The program has written over the profile's memory, so trust none of the figures.");
}

}  // namespace stacktap

#include "attach/serve/served_profiles.h"

#include "record/system/clock.h"
#include "report/model/labels.h"

namespace stacktap {
namespace {

using report::Index;
using report::kNone;
using report::Profile;

/// Past this the sums start again, which a scraper takes for a restart.
constexpr std::size_t kMostFramesSinceStart = 1U << 20U;

/// The totals of the events that `wanted` picks, without what would grow for ever: threads, locks' addresses, times.
template <class Wanted>
Profile sums_of(const Profile& profile, Wanted wanted) {
  const report::Run& run = profile.run;
  Profile sums = profile;
  sums.run = {.command = run.command,
              .start_time = run.start_time,
              .duration = run.duration,
              .events = run.events,
              .labels = run.labels};
  for (report::Labels& labels : sums.run.labels)
    std::erase_if(labels, [](const auto& label) { return label.first == report::kLockLabel; });

  std::vector<Index> moved_to(run.stacks.size(), kNone);
  for (report::Total total : run.totals) {
    if (!wanted(run.events[total.event])) continue;
    std::vector<Index> path;
    for (Index node = total.stack; node != kNone && moved_to[node] == kNone; node = run.stacks[node].parent)
      path.push_back(node);
    for (auto node = path.rbegin(); node != path.rend(); ++node) {
      const auto [location, parent] = run.stacks[*node];
      moved_to[*node] = static_cast<Index>(sums.run.stacks.size());
      sums.run.stacks.push_back({location, parent == kNone ? kNone : moved_to[parent]});
    }
    total.stack = total.stack == kNone ? kNone : moved_to[total.stack];
    total.thread = kNone;
    sums.run.totals.push_back(total);
  }
  return sums;
}

bool is_live(const report::Event& event) { return event.name == report::kLiveBytes; }
bool adds_up(const report::Event& event) {
  return !is_live(event) && (base_name(event) == "alloc" || event.name == "lock");
}

Profile merged(const Profile& earlier, const Profile& later) {
  report::Merger merger;
  if (!earlier.run.events.empty()) merger.add(earlier);
  merger.add(later);
  Profile both = std::move(merger).finish();
  both.run.command = later.run.command;
  both.run.notes.clear();
  return both;
}

}  // namespace

void ServedProfiles::take(const Profile& period) {
  for (auto& span : spans_) (span ? *span : span.emplace()).add(period);
  if (since_start_.run.stacks.size() > kMostFramesSinceStart) since_start_ = {};
  since_start_ = merged(since_start_, sums_of(period, adds_up));
  std::exchange(has_ended_, false) ? recent_.clear() : recent_.take(latest_);
  latest_ = period;
}

void ServedProfiles::finish(const Profile& last) {
  Profile freed = last;
  for (report::Total& total : freed.run.totals) {
    if (is_live(freed.run.events[total.event])) total.samples = total.weight = 0;
  }
  take(freed);
  has_ended_ = true;
}

Profile ServedProfiles::last_minute() const { return recent_.with(latest_, 60 * kSecond); }

Profile ServedProfiles::since_start() const {
  Profile sums = merged(since_start_, sums_of(latest_, is_live));
  sums.run.start_time += static_cast<std::int64_t>(std::exchange(sums.run.duration, 0));
  return sums;
}

std::optional<Profile> ServedProfiles::end_span(Span span) {
  std::optional<Profile> profile;
  if (std::optional<report::Merger>& periods = *span) {
    profile = std::move(*periods).finish();
    profile->run.notes = latest_.run.notes;
  }
  spans_.erase(span);
  return profile;
}

}  // namespace stacktap

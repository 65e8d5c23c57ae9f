#include "report/page/timeline.h"

#include <algorithm>
#include <random>
#include <tuple>

#include "report/analysis/time/time_range.h"

namespace stacktap::report::page {
namespace {

constexpr std::uint64_t kMostSteps = 2500;
constexpr std::uint64_t kEnoughSteps = 250;
/// A live page's profile grows to a minute. Its steps are as long from the start, so that a range does not move.
constexpr std::uint64_t kLiveSpan = 60'000'000'000;

/// The least of 1, 2, 5, 10, 20, ... microseconds that cuts `span` into at most about `steps`.
std::uint64_t round_step(std::uint64_t span, std::uint64_t steps) {
  for (std::uint64_t decade = 1000;; decade *= 10) {
    for (const std::uint64_t digit : {1, 2, 5}) {
      if (span / (decade * digit) <= steps) return decade * digit;
    }
  }
}

Timeline cut(const Run& run, std::span<const Index> row_of_total, std::size_t row_count, TimeBase base,
             std::uint64_t most_steps) {
  const bool clock = base == TimeBase::clock;
  const std::uint64_t span = std::max({run.duration, run.timeline.back().time, std::uint64_t{1}});
  const std::uint64_t origin = clock ? static_cast<std::uint64_t>(run.start_time) : run.offset;
  Timeline timeline{.step = round_step(clock ? std::max(span, kLiveSpan) : span, most_steps), .clock = clock};
  const std::uint64_t lead = origin % timeline.step;
  timeline.first = origin / timeline.step;
  timeline.steps = static_cast<std::uint32_t>((lead + span - 1) / timeline.step + 1);
  // The last sample may be at the very end.
  const auto step_at = [&](std::uint64_t time) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>((lead + time) / timeline.step, timeline.steps - 1));
  };

  const std::vector<bool> waits = totals_of_waits(run);
  std::vector<Index> last_tick_of_row(row_count, kNone);
  for (const TimedSample& sample : run.timeline) {
    const Index row = row_of_total[sample.total];
    const bool is_wait = waits[sample.total] && sample.weight != 0;
    const std::uint64_t weight = is_wait ? std::min(sample.weight, sample.time) : sample.weight;
    const std::uint64_t start = is_wait ? sample.time - weight : sample.time;
    const std::uint32_t step = step_at(start);
    if (is_wait && weight == 0) continue;
    if (is_wait && step != step_at(sample.time - 1)) {
      timeline.waits.push_back({lead + start, weight, row});
      continue;
    }
    Index& tick = last_tick_of_row[row];
    if (tick == kNone || timeline.ticks[tick].step != step) {
      tick = static_cast<Index>(timeline.ticks.size());
      timeline.ticks.push_back({step, row});
    }
    timeline.ticks[tick].cost += {run.events[run.totals[sample.total].event].thinning, weight};
  }
  return timeline;
}

/// Replaces each `factor` ticks of one step, event, thread and label by one of them, which gets the cost of all. It
/// is drawn by weight, so no stack gains or loses on average.
void thin(Timeline& timeline, std::span<const Row> rows, std::size_t factor) {
  const auto lane = [&](const Tick& tick) {
    return std::tuple(tick.step, rows[tick.row].event, rows[tick.row].thread, rows[tick.row].label);
  };
  // Rows are in the tree's order, so the ticks that are merged have similar stacks.
  std::ranges::sort(timeline.ticks, {}, [&](const Tick& tick) { return std::pair(lane(tick), tick.row); });
  std::mt19937_64 random;  // Its fixed seed makes the same page from the same profile.
  std::vector<Tick> kept;
  std::size_t merged = 0;
  for (const Tick& tick : timeline.ticks) {
    if (kept.empty() || merged == factor || lane(kept.back()) != lane(tick)) {
      kept.push_back({tick.step, tick.row});
      merged = 0;
    }
    ++merged;
    Tick& survivor = kept.back();
    survivor.cost += tick.cost;
    if (survivor.cost.weight > 0 && random() % survivor.cost.weight < tick.cost.weight) survivor.row = tick.row;
  }
  timeline.thinned = kept.size() < timeline.ticks.size();
  timeline.ticks = std::move(kept);
}

}  // namespace

Timeline build_timeline(const Run& run, std::span<const Row> rows, std::span<const Index> row_of_total, TimeBase base,
                        std::size_t budget) {
  if (run.timeline.empty()) return {};
  Timeline timeline = cut(run, row_of_total, rows.size(), base, kMostSteps);
  if (timeline.ticks.size() + timeline.waits.size() > budget) {
    timeline = cut(run, row_of_total, rows.size(), base, kEnoughSteps);
  }
  if (timeline.ticks.size() > budget) thin(timeline, rows, (timeline.ticks.size() + budget - 1) / budget);
  std::ranges::sort(timeline.ticks, {}, [](const Tick& tick) { return std::pair(tick.step, tick.row); });
  timeline.thinned = timeline.thinned || std::ranges::max(run.events, {}, &report::Event::thinning).thinning > 1;
  std::ranges::stable_sort(timeline.waits, {}, &Wait::start);
  return timeline;
}

}  // namespace stacktap::report::page

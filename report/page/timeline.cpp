#include "report/page/timeline.h"

#include <algorithm>
#include <random>
#include <tuple>

namespace stacktap::report::page {
namespace {

constexpr std::uint64_t kMostSteps = 2500;
constexpr std::uint64_t kEnoughSteps = 250;

/// The least of 1, 2, 5, 10, 20, ... microseconds that cuts `span` into at most about `steps`.
std::uint64_t round_step(std::uint64_t span, std::uint64_t steps) {
  for (std::uint64_t decade = 1000;; decade *= 10) {
    for (const std::uint64_t digit : {1, 2, 5}) {
      if (span / (decade * digit) <= steps) return decade * digit;
    }
  }
}

Timeline cut(const Run& run, std::span<const Index> row_of_total, std::size_t row_count, std::uint64_t most_steps) {
  const std::uint64_t span = std::max(run.duration, run.timeline.back().time + 1);
  Timeline timeline{.step = round_step(span, most_steps), .start = run.offset};
  timeline.steps = static_cast<std::uint32_t>((span - 1) / timeline.step + 1);

  std::vector<Index> last_tick_of_row(row_count, kNone);
  for (const TimedSample& sample : run.timeline) {
    const auto step = static_cast<std::uint32_t>(sample.time / timeline.step);
    const Index row = row_of_total[sample.total];
    Index& tick = last_tick_of_row[row];
    if (tick == kNone || timeline.ticks[tick].step != step) {
      tick = static_cast<Index>(timeline.ticks.size());
      timeline.ticks.push_back({step, row});
    }
    timeline.ticks[tick].cost += {1, sample.weight};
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

Timeline build_timeline(const Run& run, std::span<const Row> rows, std::span<const Index> row_of_total,
                        std::size_t budget) {
  if (run.timeline.empty()) return {};
  Timeline timeline = cut(run, row_of_total, rows.size(), kMostSteps);
  if (timeline.ticks.size() > budget) timeline = cut(run, row_of_total, rows.size(), kEnoughSteps);
  if (timeline.ticks.size() > budget) thin(timeline, rows, (timeline.ticks.size() + budget - 1) / budget);
  std::ranges::sort(timeline.ticks, {}, [](const Tick& tick) { return std::pair(tick.step, tick.row); });
  return timeline;
}

}  // namespace stacktap::report::page

#include "report/page/timeline.h"

#include <catch2/catch.hpp>
#include <map>
#include <numeric>

#include "tests/page/profiles.h"
#include "tests/report/profile_builder.h"

using namespace stacktap::report;
using namespace stacktap::report::testing;

namespace {

/// With a row for each total.
page::Timeline timeline_of(const Run& run, std::size_t budget) {
  std::vector<page::Row> rows;
  for (const Total& total : run.totals) rows.push_back({.node = total.stack, .thread = total.thread});
  std::vector<Index> row_of_total(rows.size());
  std::iota(row_of_total.begin(), row_of_total.end(), 0);
  return page::build_timeline(run, rows, row_of_total, page::TimeBase::run, budget);
}

}  // namespace

TEST_CASE("the page's timeline keeps each stack's weight while it fits") {
  Run run = large_profile(500, 10'000).run;
  run.offset = 35 * kMillisecond;
  const page::Timeline timeline = timeline_of(run, 10'000);
  CHECK_FALSE(timeline.thinned);
  CHECK(timeline.first == 7);
  CHECK(timeline.step == 5 * kMillisecond);
  CHECK(timeline.steps == 2000);
  for (const page::Tick& tick : timeline.ticks) run.totals[tick.row].weight -= tick.cost.weight;
  CHECK(std::ranges::count(run.totals, 0U, &Total::weight) == 500);
}

TEST_CASE("a thinned timeline is small, exact by thread and step, and fair to stacks") {
  const Run run = large_profile(2000, 100'000).run;
  const page::Timeline timeline = timeline_of(run, 10'000);
  CHECK(timeline.thinned);
  CHECK(timeline.ticks.size() <= 10'000 + timeline.steps * run.threads.size());

  using Weights = std::map<std::pair<std::uint64_t, Index>, std::uint64_t>;
  Weights expected;
  Weights found;
  double expected_of_hottest = 0;
  double found_of_hottest = 0;
  constexpr Index kHottest = 200;
  for (const TimedSample& sample : run.timeline) {
    expected[{sample.time / timeline.step, run.totals[sample.total].thread}] += sample.weight;
    if (sample.total < kHottest) expected_of_hottest += static_cast<double>(sample.weight);
  }
  for (const page::Tick& tick : timeline.ticks) {
    found[{tick.step, run.totals[tick.row].thread}] += tick.cost.weight;
    if (tick.row < kHottest) found_of_hottest += static_cast<double>(tick.cost.weight);
  }
  CHECK(found == expected);
  CHECK(found_of_hottest == Approx(expected_of_hottest).epsilon(0.03));
}

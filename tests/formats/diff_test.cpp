#include "report/diff.h"

#include <catch2/catch.hpp>
#include <random>

#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {
namespace {

using Names = std::vector<std::string>;

/// Five functions that each get about 1,000 samples, and `fetch` that many times `fetch_cost`.
Profile noisy_run(std::mt19937& random, double fetch_cost = 1) {
  std::vector<Stack> stacks;
  for (const std::string name : {"parse", "plan", "fetch", "render", "reply"}) {
    const std::uint64_t samples =
        std::poisson_distribution<std::uint64_t>(name == "fetch" ? 1000 * fetch_cost : 1000)(random);
    stacks.push_back({"main|" + name, samples, 4 * samples});
  }
  return make_profile(stacks);
}

Comparison diff(const Profile& before, const Profile& after, Scaling scaling = Scaling::none) {
  return compare({"before", before}, {"after", after}, {}, scaling);
}

Names changed_in(const Comparison& comparison) {
  Names names;
  for (const FunctionChange& function : comparison.functions) {
    if (function.changed) names.push_back(comparison.frames[function.frame].name);
  }
  return names;
}

TEST_CASE("diff names the one function of five that got 30% slower") {
  std::mt19937 random(1);
  const Comparison comparison = diff(noisy_run(random), noisy_run(random, 1.3));
  CHECK(changed_in(comparison) == Names{"fetch"});
  CHECK_THAT(regressions(comparison, 0.05).at(0), Catch::StartsWith("fetch (+"));
  CHECK(regressions(comparison, 0.5).empty());
}

TEST_CASE("sampling noise seldom raises an alarm") {
  std::mt19937 random(1);
  int alarms = 0;
  for (int pair = 0; pair < 200; ++pair)
    alarms += regressions(diff(noisy_run(random), noisy_run(random)), 0.05).empty() ? 0 : 1;
  CHECK(alarms <= 10);
}

TEST_CASE("diff compares costs, so a function does not change because another has gone") {
  const Profile before = make_profile({{"main|kept", 1000, 4000}, {"main|dropped", 3000, 12'000}});
  Profile after = make_profile({{"main|kept", 1000, 4000}});
  after.modules[0].build_id = "cd34";
  after.locations[1].address += 0x5000;
  CHECK(changed_in(diff(before, after)) == Names{"dropped"});
  CHECK(regressions(diff(before, after), 0).empty());
}

TEST_CASE("runs of different length are alike once normalised") {
  const Profile before = make_profile({{"main|f", 1000, 4000}});
  Profile after = make_profile({{"main|f", 3000, 12'000}});
  after.run.duration *= 3;
  CHECK(changed_in(diff(before, after)) == Names{"f"});
  CHECK(changed_in(diff(before, after, Scaling::by_duration)).empty());
}

TEST_CASE("different events are not compared") {
  Profile other = typical_profile();
  other.run.events[0] = {"alloc", "bytes"};
  CHECK_THROWS_WITH(diff(typical_profile(), other), Catch::Contains("cpu") && Catch::Contains("alloc"));
}

}  // namespace
}  // namespace stacktap::report::testing

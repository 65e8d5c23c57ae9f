#include "report/analysis/time/spikes.h"

#include <catch2/catch.hpp>
#include <random>

#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {
namespace {

constexpr Index kBurst = 3;

/// Twenty seconds of ticks. `choose` gives the total that a tick's sample goes to, or kNone for an idle tick.
Profile ticking(const std::function<Index(std::uint64_t millisecond)>& choose) {
  Profile profile = make_profile({{"main|a"}, {"main|b"}, {"main|c"}, {"main|burst"}});
  Run& run = profile.run;
  run.duration = 20'000 * kMillisecond;
  for (std::uint64_t millisecond = 0; millisecond < 20'000; millisecond += 4) {
    const Index total = choose(millisecond);
    if (total == kNone) continue;
    run.timeline.push_back({millisecond * kMillisecond, 4 * kMillisecond, total});
    run.totals[total].samples += 1;
    run.totals[total].weight += 4 * kMillisecond;
  }
  return profile;
}

bool in_burst(std::uint64_t millisecond) { return millisecond >= 12'000 && millisecond < 12'300; }

TEST_CASE("a burst of 300 ms in 20 s is flagged and named, whether it changes the load or only the mix") {
  const unsigned busy_percent = GENERATE(20, 100);
  std::mt19937 random(busy_percent);
  const Profile profile = ticking([&](std::uint64_t time) {
    if (in_burst(time)) return kBurst;
    return random() % 100 < busy_percent ? static_cast<Index>(random() % 3) : kNone;
  });
  const std::vector<Spike> spikes = find_spikes(profile, 0);
  REQUIRE(spikes.size() == 1);
  CHECK(spikes[0].kind == (busy_percent == 100 ? Spike::Kind::mix : Spike::Kind::load));
  CHECK(profile.functions[spikes[0].functions.at(0)].name == "burst");
  CHECK_THAT(report(profile, {}), Catch::Contains("Spike: burst") && Catch::Contains("--from 12s --to 12.3s"));
}

TEST_CASE("one of a loop's functions is a spike only for longer than the loop can stay in step with the tick") {
  const auto spikes_of = [](std::uint64_t length) {
    std::mt19937 random(1);
    const auto loop = [&](std::uint64_t time) {
      return time >= 12'000 && time < 12'000 + length ? 0 : static_cast<Index>(random() % 4);
    };
    return find_spikes(ticking(loop), 0).size();
  };
  CHECK(spikes_of(100) == 0);
  CHECK(spikes_of(300) == 1);
}

TEST_CASE("neither sampling noise nor work that comes round regularly is a spike") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto steady = [&](std::uint64_t) {
      return random() % 100 <= seed ? static_cast<Index>(random() % 4) : kNone;
    };
    CHECK(find_spikes(ticking(steady), 0).empty());
  }
  CHECK(find_spikes(ticking([](std::uint64_t time) { return time % 2000 < 300 ? kBurst : 0; }), 0).empty());
}

}  // namespace
}  // namespace stacktap::report::testing

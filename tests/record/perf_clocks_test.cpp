// When a thread's perf clocks run, and with which periods.
#include "record/sources/perf_clocks.h"

#include <catch2/catch.hpp>
#include <set>

#include "record/system/clock.h"
#include "record/system/clock_periods.h"

namespace stacktap::test {
namespace {

/// Its events are files that refuse every request, so only the slot tells what the clocks do.
struct ClockedThread {
  static constexpr std::uint64_t kTick = 4 * kMillisecond;
  std::array<Fd, 2> events{Fd::open("/dev/null"), Fd::open("/dev/null")};
  store::ThreadSlot slot{};
  std::minstd_rand random;
  PerfClocks clocks;
  std::uint64_t time = kSecond;

  /// Lets `duration` pass, in which the thread gets that many of each 5 ticks. Returns whether its clocks run then.
  bool after(std::uint64_t duration, std::uint32_t ticks = 5) {
    for (const std::uint64_t end = time + duration; time < end; time += 5 * kTick, slot.ticks += ticks) {
      clocks.update({events, slot, kTick, kTick, random}, time);
    }
    return slot.perf_period != 0;
  }
};

TEST_CASE("two clocks have random periods, and together the rate that was asked for") {
  std::minstd_rand random;
  std::set<std::uint64_t> seen;
  for (int draw = 0; draw < 100; ++draw) {
    const auto [fast, slow] = draw_two_periods(4 * kMillisecond, random);
    CHECK(1 / seconds_of(fast) + 1 / seconds_of(slow) == Approx(250));
    seen.insert(fast / 100'000);
  }
  CHECK(seen.size() > 20);
}

TEST_CASE("a clock by itself gets new periods, and its samples stand for each") {
  ClockedThread thread;
  thread.events[1] = {};
  REQUIRE(thread.after(kSecond));
  const std::uint64_t first = thread.slot.perf_period;
  CHECK(seconds_of(first) == Approx(0.004).epsilon(0.25));
  REQUIRE(thread.after(60 * kSecond, 0));
  CHECK(thread.slot.perf_period == first);
  REQUIRE(thread.after(2 * kSecond));
  CHECK(thread.slot.perf_period != first);
}

TEST_CASE("clocks rest after a passed audit, but not for long, nor once the thread changes") {
  ClockedThread thread;
  REQUIRE(thread.after(kSecond));
  CHECK(thread.slot.perf_period == ClockedThread::kTick);
  thread.slot.ticks_suffice = 1;
  REQUIRE_FALSE(thread.after(5 * kSecond));
  SECTION("in time") { CHECK(thread.after(12 * kSecond)); }
  SECTION("when it begins to sleep") { CHECK(thread.after(kSecond, 4)); }
  SECTION("when the agent withdraws the pass") {
    thread.slot.ticks_suffice = 0;
    CHECK(thread.after(kMillisecond));
  }
  CHECK(thread.slot.ticks_suffice == 0);
}

}  // namespace
}  // namespace stacktap::test

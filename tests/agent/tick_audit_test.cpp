// The audit, on threads that are a function of time. Seeds are fixed, so every run is the same.
#include "agent/sample/tick_audit.h"

#include <catch2/catch.hpp>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "record/system/clock_periods.h"

namespace stacktap::agent {
namespace {

constexpr std::uint64_t kTick = 4'000'000;
constexpr store::Id kInKernel = 999;

/// The caller that a thread is under, at a time in milliseconds.
using Program = std::function<store::Id(double)>;

Program loop(double period, double share, store::Id part = 1) {
  return [=](double time) { return std::fmod(time, period) < share * period ? part : 2; };
}

struct Audited {
  std::unique_ptr<TickAudit> audit = std::make_unique<TickAudit>();
  std::minstd_rand random;
  std::uint64_t time = 0;
  std::vector<store::Id> callers = std::vector<store::Id>(100);

  TickAudit::Stack stack_under(store::Id caller) {
    std::iota(callers.begin(), callers.end(), 1000);
    callers[50] = caller;
    return {0x40'0000 + random() % 200, callers};
  }

  /// One audit's worth of ticks, `step` apart.
  bool passes(const Program& program, std::uint64_t step = kTick) {
    const auto at = [&](std::uint64_t when) { return program(static_cast<double>(when) / 1e6); };
    const auto periods = draw_two_periods(kTick, random);
    time += random() % 20 * kTick + random() % kTick;
    std::array next{time + periods[0], time + periods[1]};
    bool passed = false;
    for (std::uint32_t tick = 0; tick < TickAudit::kTicks; ++tick, time += step) {
      for (std::size_t clock = 0; clock < next.size(); ++clock) {
        for (; next.at(clock) < time; next.at(clock) += periods.at(clock)) {
          const store::Id caller = at(next.at(clock));
          if (caller != kInKernel) audit->add_clock_sample(stack_under(caller));
        }
      }
      const store::Id caller = at(time);
      passed = audit->wants_tick() && audit->add_tick({stack_under(caller), caller == kInKernel, time}, {kTick, kTick});
    }
    return passed;
  }

  int passes_of_20(const Program& program, std::uint64_t step = kTick) {
    int count = 0;
    for (int run = 0; run < 20; ++run) {
      audit->reset();
      count += passes(program, step) ? 1 : 0;
    }
    return count;
  }

  Program any_of(unsigned count, store::Id first = 1) {
    return [=, this](double) { return first + static_cast<store::Id>(random() % count); };
  }
};

TEST_CASE("work with no period passes an audit of the ticks") {
  Audited thread;
  CHECK(thread.passes_of_20(thread.any_of(GENERATE(1U, 2U, 10U, 500U))) >= 17);
}

TEST_CASE("long phases, and time in the kernel that ticks see, pass an audit") {
  Audited thread;
  CHECK(thread.passes_of_20(loop(700, 0.5)) >= 17);
  CHECK(thread.passes_of_20(thread.any_of(5, kInKernel - 4)) >= 17);
}

TEST_CASE("a loop with a steady period fails an audit") {
  const double period = GENERATE(0.5, 1.0, 1.7, 3.0, 4.0, 4.18, 5.0, 10.0, 16.667, 20.0);
  INFO(period);
  Audited thread;
  CHECK(thread.passes_of_20(loop(period, 0.5)) == 0);
  CHECK(thread.passes_of_20(loop(period, 0.1)) <= 1);
}

TEST_CASE("time in the kernel that ticks miss fails an audit") {
  Audited thread;
  CHECK(thread.passes_of_20(loop(4, 0.15, kInKernel)) == 0);
}

TEST_CASE("a thread that misses ticks passes no audit") {
  Audited thread;
  CHECK(thread.passes_of_20(thread.any_of(1), kTick + kTick / 16) == 0);
}

TEST_CASE("each failed audit doubles the wait for the next") {
  Audited thread;
  const auto wait_after_failure = [&] {
    REQUIRE_FALSE(thread.passes(loop(4, 0.5)));
    int ticks = 0;
    while (!thread.audit->wants_tick()) ++ticks;
    return ticks;
  };
  const int first = wait_after_failure();
  CHECK(first > 0);
  CHECK(wait_after_failure() == 2 * first);
}

TEST_CASE("a pass holds until the thread moves on to other code") {
  Audited thread;
  const Program known = thread.any_of(3);
  REQUIRE(thread.passes(known));
  int held = 0;
  while (held < 1000 && thread.audit->still_holds(thread.stack_under(held % 50 == 0 ? 77 : known(0)))) ++held;
  CHECK(held == 1000);
  for (held = 0; held < 1000 && thread.audit->still_holds(thread.stack_under(77));) ++held;
  CHECK(held < 10);
}

}  // namespace
}  // namespace stacktap::agent

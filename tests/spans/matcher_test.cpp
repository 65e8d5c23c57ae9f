// From the hits of breakpoints to calls, and the budget for them.
#include <catch2/catch.hpp>

#include "record/sources/spans/call_matcher.h"
#include "record/sources/spans/hit_budget.h"
#include "tests/support/property.h"

namespace stacktap {
namespace {

using Durations = std::vector<std::uint64_t>;

/// One thread, whose stack holds what its calls have pushed.
struct Script {
  static constexpr std::uint64_t kCaller = 0x4000;

  Hit hit(Watchpoint point, std::uint64_t time, std::size_t depth) {
    const std::size_t slot = stack.size() - 1 - 16 * depth;
    return {point, 1, time, kCaller, 8 * slot, 0, std::span(stack).subspan(slot, std::min(shown, stack.size() - slot))};
  }
  void enter(std::uint64_t time, std::size_t depth = 0) {
    stack[stack.size() - 1 - 16 * depth] = kCaller;
    matcher.see(hit(Watchpoint::entry, time, depth));
  }
  void leave(std::uint64_t time, std::size_t depth = 0) { matcher.see(hit(Watchpoint::own_return, time, depth)); }
  void reach_caller(std::uint64_t time, std::uint64_t registers = 0) {
    Hit back = hit(Watchpoint::return_address, time, 0);
    back.sp += 8;
    back.saved_registers = registers;
    matcher.see(back);
  }

  /// 0 for a call without a time.
  [[nodiscard]] Durations durations() const {
    Durations all;
    for (const EndedCall& ended : matcher.ended) all.push_back(ended.is_timed ? ended.call.duration : 0);
    return all;
  }

  std::vector<std::uint64_t> stack = std::vector<std::uint64_t>(1024);
  std::size_t shown = 64;
  CallMatcher matcher;
};

TEST_CASE("a call knows how long it slept and waited for a CPU") {
  Script script;
  script.enter(100);
  script.matcher.leave_cpu(1, 110, false);
  script.matcher.enter_cpu(1, 150);
  script.matcher.leave_cpu(1, 160, true);
  script.matcher.leave_cpu(2, 160, false);
  script.matcher.enter_cpu(1, 167);
  script.leave(200);
  REQUIRE(script.durations() == Durations{100});
  CHECK(script.matcher.ended[0].call.asleep == 40);
  CHECK(script.matcher.ended[0].call.preempted == 7);
}

TEST_CASE("a call that left unseen does not hide later ones that lie deeper") {
  Script script;
  script.shown = GENERATE(1, 64);
  script.enter(10);
  script.stack.back() = 0x5000;
  script.enter(20, 1);
  script.leave(25, 1);
  script.enter(30);
  script.leave(37);
  CHECK_THAT(script.durations(), Catch::UnorderedEquals(Durations{0, 5, 7}));
}

TEST_CASE("recursion inside a call that began unseen is taken back") {
  Script script;
  script.enter(10, 2);
  script.leave(20, 2);
  script.leave(30, 1);
  script.enter(40, 1);
  script.leave(43, 1);
  CHECK(script.durations() == Durations{3});
}

TEST_CASE("a caller's code counts as a return only if nothing else can have led there") {
  Script script;
  script.enter(10);
  script.reach_caller(15);
  script.enter(20);
  script.reach_caller(29, 1);
  script.enter(30);
  script.matcher.see(script.hit(Watchpoint::long_jump, 31, 3));
  script.reach_caller(39);
  script.enter(40);
  script.matcher.see(script.hit(Watchpoint::catch_begins, 42, 0));
  script.reach_caller(49);
  CHECK(script.durations() == Durations{5, 0, 0, 2});
}

TEST_CASE("no call spans a gap in the hits") {
  Script script;
  script.enter(10);
  script.matcher.restart(50);
  script.enter(45);
  script.leave(60);
  CHECK(script.durations().empty());
}

TEST_CASE("any nesting of calls, returns and exceptions gives the outermost calls") {
  test::check_property([] {
    Script script;
    script.shown = test::pick(2) == 0 ? 1 : 64;
    Durations expected;
    std::size_t depth = 0;
    std::uint64_t start = 0;
    for (std::uint64_t time = 1; time < 40 || depth > 0; ++time) {
      if (depth == 0 || (time < 40 && test::pick(2) == 0)) {
        if (depth == 0) start = time;
        script.enter(time, depth++);
        continue;
      }
      const bool throws = test::pick(4) == 0;
      depth = throws ? test::pick(depth) : depth - 1;
      script.matcher.see(script.hit(throws ? Watchpoint::catch_begins : Watchpoint::own_return, time, depth));
      if (depth == 0) expected.push_back(time - start);
    }
    RC_ASSERT(script.durations() == expected);
  });
}

TEST_CASE("the budget lets requests of a millisecond through, and holds a hot function to a hundredth") {
  const std::uint64_t cost = GENERATE(1500, 8000, 17000);
  const auto share_lost = [&](std::uint64_t between_hits, pid_t threads) {
    constexpr std::uint64_t kRun = 20'000'000'000;
    HitBudget budget(cost, 4);
    std::uint64_t lost = 0;
    std::uint64_t rested = 0;
    for (std::uint64_t time = 1; time < kRun; time += between_hits + cost, lost += cost) {
      for (pid_t tid = 1; tid <= threads; ++tid) budget.spend(tid, time, cost);
      rested += budget.pause();
      if (budget.pause() != 0) budget.resume(time += budget.pause());
    }
    return std::pair(static_cast<double>(lost) / kRun, rested);
  };
  CHECK(share_lost(500'000, 4).second == 0);
  CHECK(share_lost(500, 1).first == Approx(0.01).margin(0.002));
  CHECK(share_lost(20'000, 1).first < 0.02);
}

}  // namespace
}  // namespace stacktap

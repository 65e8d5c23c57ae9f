// The numbers of `lock`, against what programs timed themselves.
#include <csignal>

#include "tests/events/measured.h"

using namespace stacktap::test;
using Catch::Contains;

TEST_CASE("waits for locks add up to what the program timed, by waiter and by lock") {
  const Measured run({target("waiting"), "locks", "40"}, {{"event=lock"}, GENERATE(every_way_in())});
  const JsonReport report = run.json();
  for (const auto& [waiter, seconds] : run.truth) {
    CAPTURE(waiter);
    CHECK(total_of(report, waiter) / 1e9 == within(0.1, seconds));
  }
  CHECK_THAT(run.report({}).out,
             Contains("busy_mutex (mutex)") && Contains("table_lock (rwlock)") && Contains("tokens (semaphore)"));
  CHECK_THAT(run.report({"-o", "breakdown=1"}).out, Contains("waits_for_mutex") && Contains("(2 more)"));
}

TEST_CASE("a wait that outlasts the profile is in it") {
  const JsonReport report = Measured({target("waiting"), "stuck", "1.5"}, {{"event=lock", "duration=1"}}).json();
  CHECK(report.samples == 1);
  CHECK(report.share("waits_for_mutex") == 1);
}

TEST_CASE("a wait ends when it is cancelled or jumped out of, and no sooner") {
  const Measured run({target("waiting"), "left_waits", "0.25"}, {{"event=lock"}});
  const JsonReport report = run.json();
  for (const auto& [waiter, seconds] : run.truth) {
    CAPTURE(waiter);
    CHECK(total_of(report, waiter) / 1e9 == within(0.25, seconds));
  }
}

TEST_CASE("a wait that is open when the program is killed is in the profile") {
  const Measured run({target("waiting"), "killed", "0.5"}, {.options = {"event=lock"}, .status = 128 + SIGKILL});
  CHECK(total_of(run.json(), "waits_for_mutex") / 1e9 == within(0.5, 0.5));
}

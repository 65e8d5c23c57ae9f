// The numbers of `cpu`, `wall` and the counters, against what programs measured themselves. Each margin is at least
// four standard errors of the samples that the case takes.
#include "tests/events/measured.h"

using namespace stacktap::test;
using Catch::Contains;

TEST_CASE("kernel time, short threads and threads that block signals get their true share") {
  const std::string interval = GENERATE("4ms", "500us");
  Measured run({target("cpu_split"), "mixed", "4"}, {{"interval=" + interval}});
  const JsonReport report = run.json();
  CHECK(report.total / 1e9 == within(0.02, run.truth.extract("cpu").mapped()));
  CHECK(run.largest_error(report) < 7);
}

TEST_CASE("work in step with the tick gets its true share") {
  SKIP_UNLESS(may_count("user"), "needs perf events");
  const std::string program = GENERATE("in_step", "nearly_in_step", "falling_in_step", "dodging");
  INFO(program);
  Measured run({target("cpu_split"), program, program == "dodging" ? "1.5" : "3"}, {});
  const JsonReport report = run.json();
  const double cpu = run.truth.extract("cpu").mapped();
  // No tick sees the kernel put a dodging thread to sleep, and the program does not time that either.
  double untimed = 1;
  for (const auto& [function, seconds] : run.truth) untimed -= seconds / cpu;
  CHECK(report.share("[unsampled]") < untimed + 0.04);
  CHECK(report.total / 1e9 == within(0.02, cpu));
  CHECK(run.largest_error(report) < 11);
}

// One clock in step with the loop would be 50 points off. Of two, the one that can be has under a third of the samples.
TEST_CASE("a loop of 4.18 ms gets its true share") {
  SKIP_UNLESS(may_count("user"), "needs perf events");
  Measured run({target("cpu_split"), "off_the_tick", "1"}, {});
  run.truth.erase("cpu");
  CHECK(run.largest_error(run.json()) < 22);
}

TEST_CASE("a rate above the tick is achieved without privileges") {
  SKIP_UNLESS(may_count("user"), "needs perf events");
  const JsonReport report = Measured({target("cpu_split"), "in_step", "0.5"}, {{"interval=100us"}}).json();
  CHECK(report.samples / (report.total / 1e9) == within(0.2, 10'000));
}

TEST_CASE("wall time goes to the function that spent it, running or asleep") {
  const WayIn way = GENERATE(every_way_in());
  const std::string program = way == WayIn::preloaded ? "waiting_with_frame_pointers" : "waiting";
  const Measured run({target(program), "phases", "3"}, {{"event=wall", "interval=1ms"}, way});
  const JsonReport report = run.json();
  CHECK(report.unit == "nanoseconds");
  CHECK(report.rooted_share > 0.99);
  CHECK(run.largest_error(report) < 5);
  CHECK(total_of(report, "waits_for_work") / 1e9 == within(0.05, 2 * 3));
  CHECK(report.share("litters") < 0.005);

  CHECK(run.json({"--hide-idle"}).share("waits_for_work") == 0);
  CHECK(run.json({"--hide-idle"}).share("sleeps") > 0.1);
  CHECK(run.json({"--state", "running"}).share("computes") > 0.7);
  CHECK(run.json({"--state", "sleeping:poll"}).share("polls") == Approx(1));
  CHECK_THAT(run.report({}).out, Contains("sleeping in clock_nanosleep"));
  CHECK(run.report({"--state", "asleep"}).status == 2);
}

TEST_CASE("a wall profile says when its recorder was stalled") {
  const Scratch scratch;
  Process recorder({helper(), "run", "-e", "wall", "-f", scratch / "p.json", "--", "sh", "-c",
                    "sleep 0.5; kill -STOP $PPID; sleep 1; kill -CONT $PPID"});
  REQUIRE(recorder.wait().status == 0);
  CHECK_THAT(JsonReport(read_file(scratch / "p.json")).notes, Contains("did not look at the threads for "));
}

TEST_CASE("no event ends a sleep early") {
  const std::string events = may_count("user") ? "wall,alloc,lock,page-faults" : "wall,alloc,lock";
  const Measured run({target("waiting"), "naps", "10000"},
                     {{"event=" + events, "interval=100us"}, GENERATE(every_way_in())});
  CHECK(run.truth.at("interrupted") == 0);
  CHECK(run.json().samples > 0);
}

TEST_CASE("page faults add up to the kernel's count") {
  SKIP_UNLESS(may_count("user"), "needs perf events");
  const WayIn way = GENERATE(every_way_in());
  const Measured run({target("allocating"), "faults", "2000"}, {{"event=page-faults"}, way});
  const JsonReport report = run.json();
  CHECK(report.unit == "count");
  CHECK(report.total == within(0.05, run.truth.at("faults")));
  CHECK(total_of(report, "touches_pages") == within(0.05, run.truth.at("touches_pages")));
}

TEST_CASE("context switches are refused, with the way out, where they are not allowed") {
  SKIP_UNLESS(!may_count("kernel"), "every user may count in the kernel here");
  const Outcome refused =
      stacktap::test::stacktap({"run", "-e", "context-switches", "--", "echo", "ran"}, {.user = User::unprivileged});
  CHECK(refused.status == 1);
  CHECK(refused.out.empty());
  CHECK_THAT(refused.err, Contains("cannot sample context-switches") && Contains("stacktap list"));
}

TEST_CASE("context switches add up to the kernel's count") {
  SKIP_UNLESS(may_count("kernel", User::own), "needs root, or kernel.perf_event_paranoid at 1");
  const Measured run({target("waiting"), "switches", "4000"}, {.options = {"event=cs"}, .user = User::own});
  const JsonReport report = run.json();
  CHECK(report.total == within(0.05, run.truth.at("switches")));
  CHECK(report.share("switches") > 0.5);
  CHECK(report.rooted_share > 0.99);
}

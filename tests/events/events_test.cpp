// The numbers of every event, against what programs measured themselves. Each margin is at least four standard errors
// of the samples that the case takes.
#include "agent/events/byte_sampling.h"
#include "tests/events/measured.h"

#include <cmath>
#include <random>

using namespace stacktap::test;
using Catch::Contains;

namespace {

Approx within(double share, double value) { return Approx(value).epsilon(share); }

double total_of(const JsonReport& report, const std::string& function) { return report.share(function) * report.total; }

}  // namespace

TEST_CASE("kernel time, short threads and threads that block signals get their true share") {
  const std::string interval = GENERATE("4ms", "500us");
  Measured run({target("cpu_split"), "mixed", "4"}, {{"interval=" + interval}});
  const JsonReport report = run.json();
  CHECK(report.total / 1e9 == within(0.02, run.truth.extract("cpu").mapped()));
  CHECK(run.largest_error(report) < 7);
}

TEST_CASE("work in step with the tick gets its true share") {
  if (!can_sample("page-faults")) return;
  const std::string program = GENERATE("in_step", "nearly_in_step", "dodging");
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

TEST_CASE("a rate above the tick is achieved without privileges") {
  if (!can_sample("page-faults")) return;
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

TEST_CASE("no event ends a sleep early") {
  const std::string events = can_sample("page-faults") ? "wall,alloc,lock,page-faults" : "wall,alloc,lock";
  const Measured run({target("waiting"), "naps", "10000"},
                     {{"event=" + events, "interval=100us"}, GENERATE(every_way_in())});
  CHECK(run.truth.at("spoilt") == 0);
  CHECK(run.json().samples > 0);
}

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

TEST_CASE("equal bytes in small and large blocks come out equal, and their counts do not") {
  const Measured run({target("allocating"), "equal_bytes", "20000"},
                     {{"event=cpu,alloc", "interval=100us"}, GENERATE(every_way_in())});
  const JsonReport bytes = run.json({"-e", "alloc"});
  CHECK(bytes.unit == "bytes");
  CHECK(bytes.rooted_share == 1);
  for (const auto& [function, truth] : run.truth) CHECK(bytes.functions.at(function).self == within(0.05, truth));
  const JsonReport objects = run.json({"-e", "alloc:objects"});
  CHECK(total_of(objects, "small_blocks") == within(0.05, 20000 * 256));
  CHECK(total_of(objects, "large_blocks") == within(0.05, 20000));
  CHECK(run.json().event == "cpu");
  CHECK_THAT(run.report({"--live"}).err, Contains("record with -e alloc --live"));
}

TEST_CASE("every form of allocation counts once, whichever the allocator") {
  const std::string allocator = GENERATE("", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2");
  const WayIn way = GENERATE(every_way_in());
  CAPTURE(allocator, way);
  const Measured run({target("allocating"), "every_form", "5000"},
                     {{"event=alloc", "interval=4k", "live"}, way, allocator});
  const JsonReport report = run.json();
  for (const auto& [function, truth] : run.truth) {
    CAPTURE(function);
    CHECK(report.functions.at(function).self == within(0.05, truth));
    CHECK(run.json({"--live"}).functions.count(function) == 0);
  }
}

TEST_CASE("the live view shows a slow leak alone under heavy churn") {
  const Measured run({target("allocating"), "slow_leak", "20000"},
                     {{"event=alloc", "interval=128k", "live"}, GENERATE(every_way_in())});
  const JsonReport live = run.json({"--live"});
  CHECK(live.event == "alloc");
  CHECK(live.share("leaks") > 0.95);
  CHECK(total_of(live, "leaks") == within(0.35, run.truth.at("leaks")));
  CHECK(run.json().share("leaks") < 0.01);
}

TEST_CASE("allocations inside glibc, and in a library that comes later, are sampled without harm") {
  const WayIn way = GENERATE(every_way_in());
  const Measured inside({target("allocating"), "inside_libc", "2000"},
                        {{"event=alloc,lock,cpu", "interval=1,1,100us", "live"}, way});
  CHECK(inside.truth.at("wrong") == 0);
  CHECK(inside.json().share("pthread_getattr_np") > 0);
  const Measured plugin({target("allocating"), "in_plugin", "20000"}, {{"event=alloc"}, way});
  CHECK(total_of(plugin.json(), "plugin_allocates") == within(0.05, plugin.truth.at("plugin_allocates")));
}

TEST_CASE("page faults add up to the kernel's count") {
  if (!can_sample("page-faults")) return;
  const WayIn way = GENERATE(every_way_in());
  const Measured run({target("allocating"), "faults", "2000"}, {{"event=page-faults"}, way});
  const JsonReport report = run.json();
  CHECK(report.unit == "count");
  CHECK(report.total == within(0.05, run.truth.at("faults")));
  CHECK(total_of(report, "touches_pages") == within(0.05, run.truth.at("touches_pages")));
}

TEST_CASE("context switches are sampled where that is allowed, and refused with the way out elsewhere") {
  if (!can_sample("context-switches")) {
    const Outcome refused =
        stacktap::test::stacktap({"run", "-e", "context-switches", "--", "echo", "ran"}, {.user = User::unprivileged});
    CHECK(refused.status == 1);
    CHECK(refused.out.empty());
    CHECK_THAT(refused.err, Contains("cannot sample context-switches") && Contains("stacktap list"));
  }
  if (!can_sample("context-switches", User::own)) return;
  const Measured run({target("waiting"), "switches", "4000"}, {.options = {"event=cs"}, .user = User::own});
  const JsonReport report = run.json();
  CHECK(report.total == within(0.05, run.truth.at("switches")));
  CHECK(report.share("switches") > 0.5);
  CHECK(report.rooted_share > 0.99);
}

TEST_CASE("the arithmetic of byte sampling agrees with libm") {
  std::mt19937_64 random(1);
  for (int i = 0; i < 10'000; ++i) {
    const std::uint64_t bits = random() >> random() % 64 | 1U;
    const std::uint64_t size = 1 + (random() >> (24 + random() % 40));
    constexpr std::uint64_t kMean = 1U << 30U;
    REQUIRE(static_cast<double>(stacktap::agent::draw_distance(bits, kMean)) ==
            Approx(-std::log(static_cast<double>(bits) * 0x1p-64) * kMean).margin(500));
    REQUIRE(stacktap::agent::chance_of_sample(size, kMean) ==
            within(1e-9, -std::expm1(-static_cast<double>(size) / kMean)));
  }
}

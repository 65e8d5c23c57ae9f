// The numbers of `alloc`, against what programs counted themselves.
#include <cmath>
#include <random>

#include "agent/events/byte_sampling.h"
#include "tests/events/measured.h"

using namespace stacktap::test;
using Catch::Contains;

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
  SKIP_UNLESS(stacktap::test::run({"true"}, {.environment = {"LD_PRELOAD=" + allocator}}).err.empty(),
              allocator << " is not installed");
  const Measured run({target("allocating"), "every_form", "5000"},
                     {{"event=alloc", "interval=4k", "live"}, way, allocator});
  const JsonReport report = run.json();
  const JsonReport live = run.json({"--live"});
  CHECK(total_of(live, "leaks") == within(0.15, 5000 * 1024));
  for (const auto& [function, truth] : run.truth) {
    CAPTURE(function);
    CHECK(report.functions.at(function).self == within(0.05, truth));
    CHECK(live.functions.count(function) == 0);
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

TEST_CASE("allocations inside glibc are sampled without harm") {
  const WayIn way = GENERATE(every_way_in());
  const Measured inside({target("allocating"), "inside_libc", "2000"},
                        {{"event=alloc,lock,cpu", "interval=1,1,100us", "live"}, way});
  CHECK(inside.truth.at("wrong") == 0);
  CHECK(inside.json().share("pthread_getattr_np") > 0);
}

TEST_CASE("allocations are seen in a library that comes later, comes again, or has its own namespace") {
  const std::string place = GENERATE("in_plugin", "in_reloaded_plugin", "in_namespace");
  CAPTURE(place);
  const Measured plugin({target("allocating"), place, "20000"}, {{"event=alloc"}, GENERATE(every_way_in())});
  CHECK(total_of(plugin.json(), "plugin_allocates") == within(0.05, plugin.truth.at("plugin_allocates")));
}

TEST_CASE("a program that takes the address of malloc and free is still measured, and the rest is noted") {
  const Measured run({target("allocating_pointers"), "mixed", "2000"},
                     {{"event=alloc", "interval=16k", "live"}, GENERATE(every_way_in())});
  const JsonReport report = run.json();
  for (const auto& [function, truth] : run.truth) CHECK(total_of(report, function) == within(0.05, truth));
  CHECK(run.json({"--live"}).share("leaks") > 0.99);
  CHECK_THAT(report.notes, Contains("allocating_pointers keeps a pointer to malloc") && Contains("can count as live"));
}

TEST_CASE("the end of an attach leaves the program's code and its GOT as they were") {
  const Measured run({target("allocating_pointers"), "watch", "20"},
                     {{"event=alloc", "live", "duration=2"}, WayIn::attached});
  CHECK(run.truth.at("changed") == 1);
  CHECK(run.truth.at("restored") == 1);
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

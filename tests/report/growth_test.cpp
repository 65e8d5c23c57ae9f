// Growth, on made-up heaps: each kind of cache against each kind of leak.
#include <catch2/catch.hpp>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <random>

#include "report/model/heap_history.h"
#include "report/model/labels.h"
#include "report/model/merger.h"
#include "tests/report/profile_builder.h"
#include "tests/support/property.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;

/// Times are fractions of a run of ten seconds.
class MadeUpHeap {
 public:
  static constexpr double kNever = 100;
  static constexpr std::uint64_t kSampleBytes = 16 << 10;
  static constexpr double kSeconds = 10;

  explicit MadeUpHeap(unsigned seed = 1) : random_(seed) {}

  /// On average `count` samples from `from` to `to`, each of which lives for `life(born)`.
  void add(const std::string& frames, double count, const std::function<double(double)>& life, double from = 0,
           double to = 1) {
    const auto place = static_cast<Index>(stacks_.size());
    stacks_.push_back({frames, 1, 1});
    for (double born = from + exponential((to - from) / count); born < to; born += exponential((to - from) / count)) {
      const double freed = born + life(born);
      lifetimes_.push_back({place, time_of(born), freed < 1 ? time_of(freed) : Lifetime::kNotFreed, 1, kSampleBytes});
    }
  }
  void add_leak(const std::string& frames, double count, double from = 0, double to = 1) {
    add(
        frames, count, [](double) { return kNever; }, from, to);
  }
  double exponential(double mean) { return std::exponential_distribution<>(1 / mean)(random_); }

  /// Resident memory rises evenly from 64 MiB, by the bytes of so many samples.
  [[nodiscard]] Profile profile(bool attached = false, double resident_rise = 0) const {
    Profile profile = make_profile(stacks_);
    Run& run = profile.run;
    run.duration = time_of(1);
    run.events = {{kLiveBytes, "bytes", kSampleBytes}};
    run.timeline.clear();
    run.heap = {true, attached, run.totals, lifetimes_};
    end_lifetimes_at(run.heap.lifetimes, run.duration);
    for (int step = 0; step <= 100; ++step) {
      const auto bytes = (64 << 20) + static_cast<std::uint64_t>(resident_rise * kSampleBytes * step / 100);
      run.heap.memory.push_back({run.duration / 100 * step, bytes, bytes});
    }
    return profile;
  }

 private:
  static std::int64_t time_of(double fraction) { return std::llround(fraction * kSeconds * 1e9); }

  std::mt19937 random_;
  std::vector<Stack> stacks_;
  std::vector<Lifetime> lifetimes_;
};

nlohmann::json growth_report(const Profile& profile, ReportOptions options = {}) {
  options.output = "json";
  return nlohmann::json::parse(report(profile, options));
}

std::string kinds_found(const nlohmann::json& json) {
  std::string kinds;
  for (const auto& finding : json.at("findings")) kinds += finding.at("kind").get<std::string>();
  return kinds;
}

Approx rate_of_samples(double count) {
  return Approx(count * MadeUpHeap::kSampleBytes / MadeUpHeap::kSeconds).epsilon(0.2);
}

TEST_CASE("a cache is no leak however fast it turns over, and a leak beside it comes first") {
  constexpr double kCache = 2000;
  const bool is_fifo = GENERATE(true, false);
  const double turnover = GENERATE(0.1, 0.4, 0.8, 2.0, 8.0);
  const bool leaks = GENERATE(true, false);
  CAPTURE(is_fifo, turnover, leaks);
  MadeUpHeap heap;
  heap.add("main|cache", kCache / turnover, [&](double) { return is_fifo ? turnover : heap.exponential(turnover); });
  constexpr double kLeak = 50;
  if (leaks) heap.add_leak("main|leak", kLeak);
  // Only the processes' memory tells a cache that outlasts the run from a leak.
  const auto json = growth_report(turnover < 1 ? heap.profile() : heap.profile(true, leaks ? kLeak : 0));
  const bool may_fill_room = !leaks && turnover > 4 && json.at("growth").at(0).at("trend") == "unconfirmed";
  CHECK(kinds_found(json) == (leaks ? "leak" : may_fill_room ? "unconfirmed_growth" : ""));
  CHECK(json.at("growth").at(0).at("name") == (leaks ? "leak" : "cache"));
}

TEST_CASE("a cache that only fills is no leak") {
  MadeUpHeap heap;
  heap.add_leak("main|at_start", 1000, 0, 0.01);
  heap.add_leak("main|for_long", 1000, 0, 0.85);
  heap.add("main|ever_rarer", 8000, [&](double born) { return heap.exponential(0.4) > born ? MadeUpHeap::kNever : 0; });
  const auto json = growth_report(heap.profile());
  CHECK(kinds_found(json).empty());
  for (const auto& row : json.at("growth"))
    CHECK(row.at("trend") == (row.at("name") == "at_start" ? "steady" : "levels_off"));
}

TEST_CASE("a leak is found at its rate however it is spread") {
  MadeUpHeap heap(GENERATE(1, 2, 3));
  SECTION("among blocks of its own stack that are freed") {
    heap.add("main|leak", 8000, [&](double) { return heap.exponential(1) > std::log(10) ? MadeUpHeap::kNever : 0.01; });
  }
  SECTION("over many stacks") {
    for (int caller = 0; caller < 200; ++caller) heap.add_leak("main|f" + std::to_string(caller) + "|leak", 4);
  }
  SECTION("through a wrapper that a cache uses too") {
    heap.add("main|cache|leak", 8000, [](double) { return 0.3; });
    heap.add_leak("main|session|leak", 800);
  }
  SECTION("after a late start") { heap.add_leak("main|leak", 480, 0.4); }
  const auto json = growth_report(heap.profile());
  CHECK(kinds_found(json) == "leak");
  CHECK(json.at("growth").at(0).at("name") == "leak");
  CHECK(json.at("growth").at(0).at("bytes_per_second") == rate_of_samples(800));
}

TEST_CASE("growth has ages, follows filters, and says what the process's memory does not bear out") {
  MadeUpHeap heap;
  heap.add_leak("main|leak at /src/app.c:7", 300);
  const auto row = growth_report(heap.profile()).at("growth").at(0);
  CHECK(row.at("median_age") == Approx(5e9).epsilon(0.2));
  CHECK(row.at("oldest_age") == Approx(10e9).epsilon(0.05));
  CHECK(row.at("line") == 7);
  CHECK(growth_report(heap.profile(), {.filter = {.ignore = "leak"}}).at("growth").empty());
  CHECK(growth_report(heap.profile(), {.filter = {.hide = "leak"}}).at("growth").at(0).at("name") == "main");
  CHECK(growth_report(heap.profile(true, 0)).at("growth").at(0).at("trend") == "replaces");
  MadeUpHeap slight;
  slight.add_leak("main|leak", 100);
  CHECK(kinds_found(growth_report(slight.profile(true, 0))) == "unconfirmed_growth");
  CHECK(growth_report(heap.profile(false, 300)).at("memory").at("unseen_bytes_per_second") == 0);
  CHECK(growth_report(heap.profile(false, 3300)).at("memory").at("unseen_bytes_per_second") == rate_of_samples(3000));
}

TEST_CASE("growth is refused for a profile without it, and for two runs") {
  MadeUpHeap heap;
  heap.add_leak("main|leak", 300);
  Profile other = GENERATE(true, false) ? heap.profile() : typical_profile();  // With and without --live.
  other.run.command = "another";
  Merger merger;
  merger.add(heap.profile());
  merger.add(other);
  CHECK_THROWS_WITH(report(std::move(merger).finish(), {.output = "growth"}), Contains("one run of -e alloc --live"));
  CHECK_THROWS_WITH(report(typical_profile(), {.output = "growth"}), Contains("--live"));
  CHECK_THROWS_WITH(report(typical_profile(), {.event = kLockHolders}), Contains("record with -e lock"));
}

TEST_CASE("any heap history survives a recording, and every view of it") {
  test::check_property([] {
    MadeUpHeap heap;
    heap.add_leak("main|a", 1);
    heap.add_leak("[truncated]|\xff\x1b", 1);
    Profile profile = heap.profile(test::pick(2) == 0);
    Run& run = profile.run;
    run.duration = test::pick(4) * 1000 * kMillisecond;
    run.heap.memory.resize(test::pick(2));
    run.heap.lifetimes.resize(test::pick(30));
    const auto time = [&] { return static_cast<std::int64_t>(run.duration / 1000 * test::pick(1000)); };
    for (Lifetime& lifetime : run.heap.lifetimes) {
      const std::int64_t freed = time();
      lifetime = {static_cast<Index>(test::pick(2)), freed - time() - 1000,
                  test::pick(2) == 0 ? freed : Lifetime::kNotFreed, 1 + test::pick(9),
                  std::uint64_t{test::pick(1000)} << test::pick(40)};
    }
    const ReportOptions options{.output = "overview,growth", .columns = static_cast<int>(test::pick(100))};
    const Profile decoded = decode_recording(encode_recording(profile));
    RC_ASSERT(report(decoded, options) == report(profile, options));
    RC_ASSERT(report(decoded, options).find('\x1b') == std::string::npos);
    RC_ASSERT(growth_report(decoded) == growth_report(profile));
  });
}

}  // namespace
}  // namespace stacktap::report::testing

#include "report/diff.h"

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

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

std::string diff_text(const Profile& before, const Profile& after, const ReportOptions& options) {
  std::ostringstream out;
  write_comparison(compare({"before", before}, {"after", after}, options, Scaling::none), options, {}, out);
  return out.str();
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

TEST_CASE("a function that doubles is no regression while it is trifling beside the total") {
  const auto run = [](std::uint64_t small) {
    return make_profile({{"large", 100'000, 100'000}, {"small", small, small}});
  };
  const Comparison trifling = diff(run(500), run(1000));
  CHECK(changed_in(trifling) == Names{"small"});
  CHECK(regressions(trifling, 0.05).empty());
  CHECK(regressions(diff(run(500), run(2000)), 0.05) == Names{"small (+300.0%)"});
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

TEST_CASE("a reversed diff blames the same functions, with the same costs") {
  const Profile before = make_profile({{"_start|main|slower", 1000, 4000}, {"_start|main|same", 1000, 4000, 1}});
  const Profile after = make_profile({{"_start|main|slower", 3000, 12'000}, {"_start|main|same", 1000, 4000, 1}});
  const bool threads = GENERATE(false, true);
  const auto text = [&](const std::string& output, bool reverse) {
    return diff_text(before, after, {.output = output, .tree = {.threads = threads, .reverse = reverse}});
  };
  CHECK(changed_in(compare({"a", before}, {"b", after}, {.tree = {.threads = threads, .reverse = true}}, {})) ==
        Names{"slower"});
  CHECK(text("overview", true) == text("overview", false));
  CHECK_THAT(text("collapsed", true), Catch::Contains("slower;main;_start 4000000000 12000000000"));
}

TEST_CASE("a diff keeps the fractions of folded files, however large or small") {
  const Profile before = decode_recording("main;a 0.25\nmain;b 0.0001\n");
  const Profile after = decode_recording("main;a 150.5\nmain;b 0.0002\n");
  CHECK_THAT(diff_text(before, after, {.output = "summary"}), Catch::Contains("before: 0.25 ") &&
                                                                  Catch::Contains("after: 150.5 ") &&
                                                                  Catch::Contains("0.25 -> 150.5: +150.25 "));
  CHECK_THAT(diff_text(before, after, {.output = "collapsed"}), Catch::Contains("main;b 0.0001 0.0002\n"));
  const auto json = nlohmann::json::parse(diff_text(decode_recording("main;a 2\n"), after, {.output = "json"}));
  CHECK(json["unit"] == "count");
  CHECK(json["total"]["before"] == 2);
  CHECK(json["total"]["after"] == 150.5002);
}

TEST_CASE("a diff keeps two static functions of one name apart, though their lines have moved") {
  const auto build = [](std::uint64_t first, std::uint64_t second, std::uint32_t line) {
    Profile profile = make_profile({{"first", first, first}, {"second", second, second}});
    profile.files = {"/src/a.c", "/src/b.c"};
    for (const Index index : {0, 1}) {
      profile.functions[index].name = "helper";
      profile.functions[index].declared = {index, line};
    }
    return profile;
  };
  const Comparison comparison = diff(build(1000, 1000, 10), build(1000, 2000, 12));
  REQUIRE(comparison.functions.size() == 2);
  CHECK(changed_in(comparison).size() == 1);
  CHECK(comparison.frames[comparison.functions[0].frame].label == "helper (b.c:12)");
}

TEST_CASE("a diff's overview tells the instances of a template apart") {
  const auto run = [](std::uint64_t cost) {
    return make_profile({{"void shop::storage::engine::pack<double>(int)", cost, cost},
                         {"void shop::storage::engine::pack<unsigned>(int)", cost, cost}});
  };
  const std::string text = diff_text(run(1000), run(2000), {});
  const std::size_t stacks = text.find("Changed stacks");
  for (const std::string& table : {text.substr(0, stacks), text.substr(stacks)}) {
    CHECK_THAT(table, Catch::Contains("double") && Catch::Contains("unsigned"));
  }
}

TEST_CASE("different events are not compared") {
  Profile other = typical_profile();
  other.run.events[0] = {"alloc", "bytes"};
  CHECK_THROWS_WITH(diff(typical_profile(), other), Catch::Contains("cpu") && Catch::Contains("alloc"));
}

}  // namespace
}  // namespace stacktap::report::testing

#include <catch2/catch.hpp>

#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;

TEST_CASE("the default report gives findings, own code, functions, paths, health and hints") {
  CHECK('\n' + report(typical_profile(), {}) == R"(
Profile of app --serve
1.00 s of cpu in 2.00 s (0.50 cores), 2 processes, 3 threads

* 40% of the CPU time is in the allocator, mostly from walk. -e alloc shows who
  allocates what.

Your code, with the library calls that it makes
  self  total  function       where  mostly in
 70.0%  70.0%  walk           app    malloc
 10.0%  10.0%  parse          app    itself
 10.0%  10.0%  [no own code]         libz.so

Hottest functions (3 of 5)
  self    ±  total  function     module
 40.0%  6.6  40.0%  malloc       libc.so.6
 30.0%  6.2  70.0%  walk         app
 10.0%    -  10.0%  [unsampled]

Hottest paths (callee <- caller)
 40.0%  malloc <- walk <- main
 20.0%  walk <- main
 10.0%  parse <- main
 10.0%  libz.so+0x40 <- [truncated]
 10.0%  [unsampled]

Load |█▃               | peak 5.47 cores
Health: 175 samples at 194 Hz, 88.9% rooted, 88.9% named, 3 lost
Note: A static child was not profiled.
Hint: Sampling reached 194 Hz of the 250 Hz asked for. Profile for longer to get
      more samples.
Hint: 11.1% of stacks are under [truncated], so their outer callers' totals are
      too low. The walk stops most often in libz.so.
Hint: Symbols are missing in libz.so (11.1%). Install the debug symbols (on
      Debian, PACKAGE-dbgsym) or set DEBUGINFOD_URLS, and report on the
      recording again.
Hint: 10.0% is [unsampled]: the kernel counted it, but no sample covers it.
Hint: 3 lost (table_full). Raise -b.
Next: -o tree --mine shows the callers; -f out.html draws a flame graph.
)");
}

TEST_CASE("the default report fits 40 lines of any width") {
  std::vector<Stack> stacks;
  for (Index index = 0; index < 60; ++index) {
    std::string frames = "[truncated]";
    for (int depth = 0; depth < 30; ++depth) frames += "|ns::f<" + std::string(index * 5 + depth, 'T') + ">(int)";
    const std::array libraries = {"|libc.so.6`malloc", "|libc.so.6`memcpy", "|libc.so.6`sched_yield"};
    stacks.push_back(
        {frames + " at /src/" + std::string(50, 'f') + ".c:12" + libraries.at(index % 3), 1, 40, index % 3});
  }
  Profile profile = make_profile(stacks);
  profile.run.command.assign(500, 'c');
  profile.run.notes.assign(50, "A note of several words, which is long enough to be wrapped in a narrow terminal.");
  const int columns = GENERATE(0, 20, 40, 80, 200);
  const auto text = report(profile, {.columns = columns, .tree = {.threads = GENERATE(false, true)}});
  INFO(text);
  CHECK(split(text, '\n').size() <= 40);
  for (const std::string& line : split(text, '\n')) CHECK(line.size() <= (columns == 0 ? 80U : columns));
  CHECK_THAT(text, Contains("* 33%") && Contains("Your code") && Contains("Health: "));
  if (columns == 0) CHECK_THAT(text, Contains("Hottest functions") && Contains("f.c:12"));
}

TEST_CASE("stacks that differ only beyond what the default report shows are one path") {
  std::string inner;
  for (int depth = 0; depth < 30; ++depth) inner += "|ping|pong";
  const auto text = report(make_profile({{"a" + inner, 1, 4}, {"b" + inner, 1, 4}}), {});
  CHECK_THAT(text, Contains("\n100.0%  pong <- ping <- ") && Contains(" <- ...\n\nHealth"));
}

TEST_CASE("a shortened path keeps the leaf, the library's entry and the own frames") {
  std::string frames = "_start|libc.so.6`__libc_start_main|main|load|libz.so`inflate";
  for (int depth = 0; depth < 40; ++depth) frames += "|libz.so`step" + std::to_string(depth);
  Profile profile = make_profile({{frames + "|libc.so.6`read", 1, 4}});
  profile.run.labels = {{{"state", "sleeping"}}};
  profile.run.totals[0].labels = 0;
  CHECK_THAT(report(profile, {.output = GENERATE("overview", "breakdown")}),
             Contains("  read <- ... <- inflate <- load <- main\n"));
}

TEST_CASE("the option --sort total puts callers first in the default report") {
  const auto text =
      report(make_profile({{"_start|main|a", 3, 12}, {"_start|main|b", 2, 8}}), {.tree = {.by_total = true}});
  CHECK_THAT(text, Contains("mostly in\n  0.0%  100.0%  main") && !Contains("_start"));
}

TEST_CASE("an own function without a name is charged to its caller") {
  const auto text =
      report(make_profile({{"main|serve|app+0x40|app+0x80|libc.so.6`write", 3, 12}, {"main|app+0x90", 1, 4}}), {});
  CHECK_THAT(text, Contains(" 75.0%   75.0%  serve     app    write\n") && Contains("main      app    unnamed code\n"));
  CHECK_THAT(text, Contains("  write <- ... <- serve <- main\n"));
}

TEST_CASE("a flat profile gets its heaviest calls in place of paths") {
  std::vector<Stack> stacks;
  stacks.reserve(50);
  for (int pass = 0; pass < 50; ++pass)
    stacks.push_back({(pass < 30 ? "main|build|parse|rule" : "main|build|emit|pass") + std::to_string(pass), 1, 4});
  CHECK_THAT(report(make_profile(stacks), {}),
             Contains(" 60.0%  parse <- build <- main\n 40.0%  emit <- build <- main\n\n"));
}

TEST_CASE("the chart of a blocked process counts waiting threads, not cores") {
  Profile profile = make_profile({{"main|libc.so.6`read", 200, 2000}, {"[unsampled]", 0, 1}});
  profile.run.events[0].name = "wall";
  profile.run.labels = {{{"state", "sleeping"}}, {{"state", "running"}}};
  profile.run.totals[0].labels = 0;
  profile.run.totals[1].labels = 1;
  CHECK_THAT(report(profile, {}), Contains(" waiting\n") && !Contains("cores"));
}

}  // namespace
}  // namespace stacktap::report::testing

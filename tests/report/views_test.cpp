#include <algorithm>
#include <catch2/catch.hpp>

#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/text/short_name.h"
#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;

/// Golden text starts on the line after its opening quote.
std::string golden(const char* text) { return text + 1; }

TEST_CASE("the default report gives functions, paths, health and hints") {
  CHECK(report(typical_profile(), {}) == golden(R"(
Profile of app --serve
1.00 s of cpu in 2.00 s (0.50 cores), 2 processes, 3 threads
Load |█▃               | peak 5.47 cores

Hottest functions
  self    ±   total  function      module
 40.0%  6.6   40.0%  malloc        libc.so.6
 30.0%  6.2   70.0%  walk          app
 10.0%    -   10.0%  [unsampled]
 10.0%  4.3   10.0%  libz.so+0x40  libz.so
 10.0%  4.3   10.0%  parse         app

Hottest paths (callee <- caller)
 40.0%  malloc <- walk <- main
 20.0%  walk <- main
 10.0%  parse <- main
 10.0%  libz.so+0x40 <- [truncated]
 10.0%  [unsampled]

Health: 175 samples at 194 Hz, 88.9% rooted, 88.9% named, 3 lost
Hint: Sampling reached 194 Hz of the 250 Hz asked for; timers fire at most once
      per kernel tick. Profile for longer to get more samples.
Hint: 11.1% of stacks are under [truncated], so their outer callers' totals are
      too low. Code needs unwind tables or frame pointers to be walked.
Hint: Symbols are missing in libz.so (11.1%). Install the debug symbols (on
      Debian, PACKAGE-dbgsym), set DEBUGINFOD_URLS or give --debug-dir, and
      report on the recording again.
Hint: 10.0% is [unsampled]: it was measured but no sample covers it, as when
      threads or processes end within one interval.
Hint: 3 lost (table_full). Raise -b.
Note: A static child was not profiled.
)"));
}

TEST_CASE("summary says what was measured and how well") {
  CHECK_THAT(report(typical_profile(), {.output = "summary"}), Catch::StartsWith(golden(R"(
Command    app --serve
Started    2023-11-14 22:13:20 UTC
Duration   2.00 s
Tasks      2 processes, 3 threads
Event      cpu (CPU timers)
Interval   4.00 ms
Total      1.00 s
Unsampled  100 ms (10.0%)
Samples    175
Rate       194 Hz
Rooted     88.9%
Named      88.9%
Lost       3
)")));
}

TEST_CASE("flat counts a recursive function once per stack") {
  CHECK(report(typical_profile(), {.output = "flat=3"}) == golden(R"(
 self%    ±      self  total%     total  samples  module     function
 40.0%  6.6    400 ms   40.0%    400 ms       50  libc.so.6  malloc
 30.0%  6.2    300 ms   70.0%    700 ms       75  app        walk
 10.0%    -    100 ms   10.0%    100 ms        0  -          [unsampled]
(5 more functions with 20.0% self)
)"));
}

TEST_CASE("traces lists the heaviest stacks from their leaves") {
  CHECK(report(typical_profile(), {.output = "traces=2"}) == golden(R"(
40.0% ±6.6, 400 ms, 50 samples
  malloc
  walk
  main

20.0% ±5.5, 200 ms, 50 samples
  walk
  walk
  walk
  main

(4 more stacks with 40.0%)
)"));
}

TEST_CASE("tree puts the heaviest sibling first") {
  CHECK(report(typical_profile(), {.output = "tree"}) == golden(R"(
total%     total samples   self%  function
 70.0%    700 ms     125       -  main
 60.0%    600 ms     100       -    walk
 40.0%    400 ms      50   40.0%      malloc
 20.0%    200 ms      50       -      walk
 20.0%    200 ms      50   20.0%        walk
 10.0%    100 ms      25   10.0%    parse
 10.0%    100 ms      25       -  [truncated]
 10.0%    100 ms      25   10.0%    libz.so+0x40
 10.0%    100 ms       0   10.0%  [unsampled]
 10.0%    100 ms      25       -  start
 10.0%    100 ms      25   10.0%    walk
)"));
}

TEST_CASE("collapsed deals samples out by weight, and --total gives the weight") {
  const Profile profile = make_profile({{"main|slow", 10, 120}, {"main|fast", 10, 40}, {"[unsampled]", 0, 40}});
  CHECK(report(profile, {.output = "collapsed"}) == "main;slow 12\nmain;fast 4\n[unsampled] 4\n");
  CHECK(report(profile, {.output = "collapsed", .total = true}) ==
        "main;slow 120000000\nmain;fast 40000000\n[unsampled] 40000000\n");
}

TEST_CASE("collapsed values add up to the sample count") {
  std::uint64_t sum = 0;
  for (const std::string& line : split(report(typical_profile(), {.output = "collapsed"}), '\n')) {
    sum += std::stoull(line.substr(line.rfind(' ')));
  }
  CHECK(sum == 175);
}

TEST_CASE("modules, threads and processes merge unless they are asked for") {
  const Profile profile = make_profile({{"a.so`f", 3, 12, 0}, {"b.so`f", 2, 8, 1}, {"a.so`f", 1, 4, 2}});
  CHECK(report(profile, {.output = "collapsed"}) == "f 6\n");
  CHECK(report(profile, {.output = "collapsed", .tree = {.modules = true}}) == "a.so`f 4\nb.so`f 2\n");
  CHECK(report(profile, {.output = "collapsed", .tree = {.processes = true}}) ==
        "[app pid=10];f 5\n[child pid=20];f 1\n");
  CHECK(report(profile, {.output = "collapsed", .tree = {.threads = true}}) ==
        "[main tid=10];f 3\n[worker tid=11];f 2\n[child tid=20];f 1\n");
  CHECK_THAT(report(profile, {.output = "flat", .tree = {.threads = true, .processes = true}}),
             Contains("\n[app pid=10] [worker tid=11] 33.3%, 8.00 ms, 2 samples\n"));
}

TEST_CASE("inlined functions are frames of their own") {
  Profile profile = make_profile({{"main|outer", 1, 4}, {"inner", 0, 0}});
  profile.locations[1].functions = {2, 1};
  CHECK(report(profile, {.output = "collapsed"}) == "main;outer;inner [inlined] 1\n");
}

TEST_CASE("a name cannot break a format or steer a terminal") {
  Profile profile = make_profile({{"a;b\nc|\x1b.so`\x1b[2J\xff", 1, 4}});
  CHECK(report(profile, {.output = "collapsed"}) == "a:b\\x0ac;\\x1b[2J\\xff 1\n");
  Run& run = profile.run;
  run.command = run.threads[0].name = run.processes[0].name = run.events[0].name = run.events[0].source = "\x1b";
  run.notes = {"\x1b"};
  run.events[0].losses = {{"\x1b", "\x1b", 1}};
  for (const char* output : {"overview,summary,flat,traces,tree,collapsed", "json"}) {
    const auto text =
        report(profile, {.output = output, .tree = {.threads = true, .processes = true, .modules = true}});
    CHECK(text.find_first_of("\x1b\xff") == std::string::npos);
  }
  CHECK(printable("größe 日本") == "größe 日本");
  CHECK(printable("\xc2\x9b \xc0\xaf \xe2\x82") == R"(\xc2\x9b \xc0\xaf \xe2\x82)");
}

TEST_CASE("the default report fits 40 lines of any width") {
  std::vector<Stack> stacks;
  for (Index index = 0; index < 60; ++index) {
    std::string frames = "[truncated]";
    for (int depth = 0; depth < 30; ++depth) frames += "|ns::f<" + std::string(index * 5 + depth, 'T') + ">(int)";
    stacks.push_back({frames, 1, 40, index % 3});
  }
  Profile profile = make_profile(stacks);
  profile.run.command.assign(500, 'c');
  profile.run.notes.assign(50, "A note of several words, which is long enough to be wrapped in a narrow terminal.");
  const int columns = GENERATE(0, 20, 40, 80, 200);
  const auto text = report(profile, {.columns = columns, .tree = {.threads = GENERATE(false, true)}});
  CHECK(split(text, '\n').size() <= 40);
  for (const std::string& line : split(text, '\n')) CHECK(line.size() <= (columns == 0 ? 80U : columns));
  CHECK_THAT(text, Contains("Hottest functions") && Contains("Hottest paths") && Contains("Health: "));
}

TEST_CASE("stacks that differ only beyond what the default report shows are one path") {
  std::string inner;
  for (int depth = 0; depth < 30; ++depth) inner += "|ping|pong";
  const auto text = report(make_profile({{"a" + inner, 1, 4}, {"b" + inner, 1, 4}}), {});
  CHECK_THAT(text, Contains("\n100.0%  pong <- ping <- ") && Contains(" <- ...\n\nHealth"));
}

TEST_CASE("a hint appears only when something is poor") {
  const auto summary = [](const std::vector<Stack>& stacks) {
    return report(make_profile(stacks), {.output = "summary"});
  };
  CHECK_THAT(summary({{"main", 500, 2000}}), !Contains("Hint"));
  CHECK_THAT(summary({{"main", 5, 20}}), Contains("only 5 samples"));
  CHECK_THAT(summary({{"main", 200, 2000}}), Contains("100 Hz of the 250 Hz"));
  CHECK_THAT(summary({{"main", 200, 800}, {"[signal blocked]", 0, 200}}), Contains("20.0% is [signal blocked]"));
  CHECK_THAT(summary({{"main|[table full]", 200, 800}}), Contains("Named      100.0%"));
}

TEST_CASE("a profile without samples gets a message and no table") {
  const auto text = report(make_profile({{"[unsampled]", 0, 2}}),
                           {.output = GENERATE("overview", "summary", "flat", "traces", "tree")});
  CHECK_THAT(text, Contains("No cpu samples in 2.00 s") && !Contains("function"));
}

TEST_CASE("the deepest stack is reported in linear space") {
  std::string frames = "f";
  for (std::size_t depth = 1; depth < kMaxStackDepth; ++depth) frames += "|f";
  const Profile profile = make_profile({{frames, 1, 4}});
  const auto text = report(profile, {.output = "overview,flat,traces,tree,collapsed"});
  CHECK(text.find("(65535) f\n") != std::string::npos);
  CHECK(text.size() < 300 * kMaxStackDepth);
}

TEST_CASE("an event is chosen by name") {
  Profile profile = make_profile({{"compute", 1, 4}, {"allocate", 2, 1}});
  profile.run.events.push_back({"alloc", "bytes"});
  profile.run.totals[1].event = 1;
  CHECK(report(profile, {.output = "collapsed", .event = "alloc"}) == "allocate 2\n");
  CHECK_THAT(report(profile, {}), Contains("Also recorded: alloc") && !Contains("allocate"));
  CHECK_THROWS_WITH(report(profile, {.event = "wall"}), Contains("choose from cpu, alloc"));
}

TEST_CASE("the file's extension picks the format unless -o does") {
  const Profile profile = make_profile({{"main", 1, 4}});
  CHECK(report(profile, {.file = "a.folded"}) == "main 1\n");
  CHECK(report(profile, {.output = "collapsed", .file = "a.xyz"}) == "main 1\n");
  CHECK(report(profile, {.file = "a.json"}).starts_with('{'));
  for (const char* file : {"a.txt", "/dev/stdout", "v1.2/out"}) {
    CHECK(report(profile, {.file = file}) == report(profile, {}));
  }
  CHECK(wants_recording({.file = "a.stacktap"}));
  CHECK(wants_binary({.file = "a.stacktap"}));
  CHECK_FALSE(wants_binary({.file = "a.json"}));
}

TEST_CASE("a wrong output is refused with the way out") {
  CHECK_THROWS_WITH(validate({.file = "a.xyz"}), Contains("'.xyz'") && Contains(".folded"));
  CHECK_THROWS_WITH(validate({.output = "flat,tre"}), Contains("'tre'") && Contains("traces[=N]"));
  for (const char* output : {"flat=0", "flat=", "flat=-1", "flat=2x", "tree=3", "json,flat", "flat,json", "flat,"}) {
    CHECK_THROWS_AS(validate({.output = output}), std::invalid_argument);
  }
}

TEST_CASE("a flag is set bare, or by true or false") {
  const Option& threads = *std::ranges::find(option_table(), 't', &Option::letter);
  ReportOptions options;
  threads.apply(options, "");
  CHECK(options.tree.threads);
  threads.apply(options, "false");
  CHECK_FALSE(options.tree.threads);
  CHECK_THROWS_AS(threads.apply(options, "many"), std::invalid_argument);
}

TEST_CASE("a long name gives up its least telling parts first") {
  const std::string name = "void app::io::Reader<std::vector<int> >::fill<char>(char*, unsigned long) const";
  CHECK(short_name(name, 100) == name);
  CHECK(short_name(name, 70) == "void app::io::Reader<std::vector<int> >::fill<char>(...) const");
  CHECK(short_name(name, 50) == "void app::io::Reader<...>::fill<...>(...) const");
  CHECK(short_name(name, 45) == "app::io::Reader<...>::fill<...>");
  CHECK(short_name(name, 26) == "...Reader<...>::fill<...>");
  CHECK(short_name("app::detail::Parser::Rule::operator()", 20) == "...Rule::operator()");
  CHECK(short_name("Log<wchar_t>::operator<<(unsigned long)", 25) == "Log<...>::operator<<(...)");
  CHECK(short_name("<Lexer<Bytes> as Iterator>::next", 31) == "<Lexer<...> as Iterator>::next");
  CHECK(short_name("ééééééééé", 10) == "é...éé");
}

TEST_CASE("quantities have three digits, and shares do not round to all or nothing") {
  CHECK(format_duration(999'600) == "1.00 ms");
  CHECK(format_amount(512 << 10, "bytes") == "512 KiB");
  CHECK(format_amount(1'234'567, "count") == "1,234,567");
  CHECK(format_share(0.99999) == "99.9%");
  CHECK(format_share(0.00001) == "<0.1%");
}

}  // namespace
}  // namespace stacktap::report::testing

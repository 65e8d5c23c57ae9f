#include <algorithm>
#include <catch2/catch.hpp>

#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/text/shell_words.h"
#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;

/// Golden text starts on the line after its opening quote.
std::string golden(const char* text) { return text + 1; }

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

TEST_CASE("the hint on the most of a profile is not crowded out by those on less") {
  Profile profile = make_profile({{"[truncated]|app`deep", 70, 280}, {"[kernel]", 5, 20}, {"[unsampled]", 0, 16}});
  profile.run.events[0].losses = {{"table_full", "Raise -b.", 1}, {"deeper_than_copy", "They are too deep.", 70}};
  const std::string text = report(profile, {.output = "summary"});
  CHECK(text.find("70 lost (deeper_than_copy)") < text.find("is [kernel]"));
  CHECK(text.find("is [kernel]") < text.find("is [unsampled]"));
  CHECK(text.find("is [unsampled]") < text.find("1 lost (table_full)"));
  CHECK_THAT(text, Contains("1 lost (table_full)"));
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

TEST_CASE("a mistyped view gets the nearest one") {
  CHECK_THROWS_WITH(validate({.output = "falt=3"}), Contains("Did you mean 'flat'?"));
  CHECK_THROWS_WITH(validate({.output = "zzzzzz"}), !Contains("Did you mean"));
}

TEST_CASE("a combination that no recording could satisfy is refused before recording") {
  using Events = std::vector<std::string>;
  CHECK_THROWS_WITH(validate_for_recording({.filter = {.hide_idle = true}}, Events{"cpu"}), Contains("-e wall"));
  CHECK_THROWS_WITH(validate_for_recording({.event = "cpu", .filter = {.states = "running"}}, Events{"cpu"}),
                    Contains("-e wall"));
  CHECK_THROWS_WITH(validate_for_recording({.live = true}, Events{"cpu"}), Contains("-e alloc"));
  CHECK_NOTHROW(validate_for_recording({.event = "cpu,wall", .filter = {.hide_idle = true}}, Events{"cpu", "wall"}));
  CHECK_NOTHROW(validate_for_recording({.event = "alloc", .live = true}, Events{"alloc"}));
  // A recording is not filtered, so this has always worked.
  CHECK_NOTHROW(
      validate_for_recording({.file = "a.stacktap", .event = "cpu", .filter = {.hide_idle = true}}, Events{"cpu"}));
}

TEST_CASE("the option --sort total orders functions by total, and leaves the activity table's keys alone") {
  const Option& sort = *std::ranges::find(option_table(), "sort", &Option::name);
  ReportOptions options{.output = "flat=2"};
  sort.apply(options, "total");
  validate(options);
  const auto lines = split(report(typical_profile(), options), '\n');
  CHECK_THAT(lines.at(1), Catch::EndsWith("walk"));
  CHECK_THAT(lines.at(2), Catch::EndsWith("main"));
  sort.apply(options, "faults");
  CHECK_THROWS_WITH(validate(options), Contains("-o activity"));
}

TEST_CASE("functions of one name in two modules do not look alike") {
  const Profile profile = make_profile({{"main|a.so`init", 3, 12}, {"main|b.so`init", 2, 8}});
  CHECK_THAT(report(profile, {.output = GENERATE("overview", "tree", "traces")}),
             Contains("a.so`init") && Contains("b.so`init") && !Contains("`main"));
}

TEST_CASE("a line of a template is one row, however many instances it has") {
  const Profile profile = make_profile({{"main|int scale<int>(int) at /src/scale.h:7", 10, 40},
                                        {"main|long scale<long>(long) at /src/scale.h:7", 10, 40},
                                        {"main|other at /src/scale.h:7", 5, 20}});
  const std::string text = report(profile, {.output = "source"});
  CHECK_THAT(text, Contains("line\n100.0% 100.0%  scale.h:7  in scale\n\n"));
  CHECK_THAT(text, Contains("\nscale in app: 80.0%") && Contains("\n 80.0%  80.0%      7\n"));
}

TEST_CASE("a profile with one lock names it") {
  Profile profile = make_profile({{"main|push|libc.so.6`pthread_mutex_lock", 10, 40}});
  profile.run.events[0].name = "lock";
  profile.run.labels = {{{"lock", "g_queue"}, {"lock_kind", "mutex"}}};
  profile.run.totals[0].labels = 0;
  CHECK_THAT(report(profile, {.output = GENERATE("overview", "breakdown", "summary", "flat", "tree", "traces")}),
             Contains("g_queue (mutex)"));
}

TEST_CASE("a hint gives only a cause that the profile shows, and only advice that can help") {
  const auto summary = [](const Profile& profile) { return report(profile, {.output = "summary"}); };
  CHECK_THAT(summary(make_profile({{"/usr/bin/xz`xz+0x10", 200, 800}})), Contains("dbgsym"));
  CHECK_THAT(summary(make_profile({{"/usr/lib/libc.so.6`libc.so.6+0x10", 200, 800}})), Contains("libc6-dbg"));
  CHECK_THAT(summary(make_profile({{"/home/u/app`app+0x10", 200, 800}})),
             Contains("not stripped") && !Contains("dbgsym"));
  CHECK_THAT(summary(make_profile({{"[truncated]|libz.so`inflate", 200, 800}})), Contains("most often in libz.so."));

  Profile profile = make_profile({{"main", 200, 800}, {"[unsampled]", 0, 200}});
  CHECK_THAT(summary(profile), Contains("no sample covers it.\n"));
  profile.run.activity = {.machine = {.cpus = 2}, .processes = {{10}}, .threads = {{0, 12, "stacktap-agent"}}};
  profile.run.activity.usages = {{0, profile.run.duration}};
  profile.run.activity.usages[0].counts[Metric::cpu] = 150 * kMillisecond;
  CHECK_THAT(summary(profile), Contains("stacktap's own thread used 150 ms of it.\n"));

  profile = make_profile({});
  profile.run.events[0].name = GENERATE("cpu", "alloc", "lock", "page-faults");
  CHECK_THAT(summary(profile), Contains("Hint       No ") && !Contains("idle"));
}

TEST_CASE("a thread that waits for a lock or for the disk is not idle") {
  Profile profile = make_profile({{"accepts", 100, 1000, 0}, {"locks", 100, 1000, 1}, {"reads_disk", 100, 1000, 2}});
  profile.run.events[0].name = "wall";
  profile.run.labels = {{{"state", "sleeping"}, {"syscall", "accept"}},
                        {{"state", "sleeping"}, {"syscall", "futex (lock)"}},
                        {{"state", "disk"}, {"syscall", "read"}}};
  for (Index index = 0; index < 3; ++index) profile.run.totals[index].labels = index;
  CHECK(report(profile, {.output = "collapsed", .filter = {.hide_idle = true}}) == "locks 100\nreads_disk 100\n");
  CHECK_THAT(report(profile, {.output = "summary", .filter = {.hide_idle = true}}), Contains("in 1 idle thread."));
  profile.run.totals[0].labels = 1;
  CHECK_THAT(report(profile, {.output = "summary", .filter = {.hide_idle = true}}), !Contains("Hidden"));
}

TEST_CASE("the activity table never cuts the name of a thread") {
  Profile profile = make_profile({{"main", 1, 4}});
  profile.run.activity = {.machine = {.cpus = 2}, .processes = {{4000000, 0, "postgres"}}};
  profile.run.activity.threads = {{0, 4000001, "autovacuum_work"}};
  profile.run.activity.usages = {{0, profile.run.duration}};
  profile.run.activity.usages[0].counts[Metric::cpu] = kMillisecond;
  const int columns = GENERATE(80, 100);
  const std::string text = report(profile, {.output = "activity", .columns = columns});
  CHECK_THAT(text, Contains("pid 4000000 postgres ") && Contains("tid 4000001 autovacuum_work "));
  for (const std::string& line : split(text, '\n')) CHECK(line.size() <= static_cast<std::size_t>(columns));
}

TEST_CASE("every process counts as at least one thread") {
  Profile profile = make_profile({{"main", 1, 4}});
  profile.run.activity.machine.cpus = 2;
  for (std::int32_t pid = 100; pid < 110; ++pid) profile.run.activity.processes.push_back({pid});
  CHECK_THAT(report(profile, {.output = "summary"}), Contains("12 processes, 13 threads"));
}

TEST_CASE("a command is quoted as a shell needs it") {
  CHECK(join_as_typed(std::vector<std::string>{"sh", "-c", "echo it's $HOME", "", "a=b/c.d"}) ==
        R"(sh -c 'echo it'\''s $HOME' '' a=b/c.d)");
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

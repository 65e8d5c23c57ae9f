// Names, filters, samples and source, on profiles that are written out here.
#include <catch2/catch.hpp>
#include <fstream>
#include <random>

#include "report/source/source_files.h"
#include "report/text/function_name.h"
#include "report/text/short_name.h"
#include "tests/report/profile_builder.h"
#include "tests/support/process.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;

std::string collapsed(const Profile& profile, ReportOptions options = {}) {
  options.output = "collapsed";
  return report(profile, options);
}

/// `main` calls `step` on line 2, and has it inlined on line 3. `step` is line 1 of the same file.
Profile profile_with_lines(const std::string& file) {
  Profile profile = make_profile({{"main|step", 1, 4}, {"inlined", 2, 8}});
  profile.files = {file};
  profile.functions.pop_back();
  profile.locations[0].lines = {{0, 2}};
  profile.locations[1].lines = {{0, 1}};
  profile.locations[2] = {0, 0x1020, {1, 0}, {{0, 1}, {0, 3}}, "\x48\xff\xc0"};
  return profile;
}

TEST_CASE("a brief name keeps scopes and drops the rest") {
  const auto [whole, brief] = GENERATE(table<std::string, std::string>({
      {"void app::Reader<std::vector<int> >::fill<char>(char*) const &", "app::Reader<...>::fill<...>"},
      {"(anonymous namespace)::name[abi:cxx11](int) [clone .cold]", "name"},
      {"main::{lambda(int)#2}::operator()(int) const", "main::{lambda#2}::operator()"},
      {"run(int)::Local::step()", "run::Local::step"},
      {"bool std::operator< <long>(A const&, A const&)", "std::operator< <...>"},
      {"Log::operator<<(int)", "Log::operator<<"},
      {"Id::operator unsigned long() const", "Id::operator unsigned long"},
      {"operator new[](unsigned long)", "operator new[]"},
      {"operator delete(void*)@plt", "operator delete@plt"},
      {"decltype ((a)<(b)) less<int>(int)", "less<int>"},
      {"non-virtual thunk to A::f()", "non-virtual thunk to A::f()"},
      {"<alloc::vec::Vec<T> as core::ops::Drop>::drop", "<alloc::vec::Vec<T> as core::ops::Drop>::drop"},
      {"core::ptr::drop_in_place<fn() -> u8>", "core::ptr::drop_in_place<...>"},
      {"main.(*Server).Serve", "main.(*Server).Serve"},
      {"parse.constprop.0", "parse"},
      {"runtime.mallocgc", "runtime.mallocgc"},
  }));
  CHECK(brief_name(whole) == brief);
}

TEST_CASE("any text can be shortened") {
  const std::vector<std::string> pieces = {"operator", "<",  ">",          "(",         ")",       "{lambda(", "}",
                                           "[",        "]",  " ",          "::",        "f",       " const",   "#",
                                           ".",        ":1", " [inlined]", " [clone .", "decltype"};
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string name;
    for (auto count = 1 + random() % 12; count > 0; --count) name += pieces[random() % pieces.size()];
    const std::size_t width = random() % 40;
    const std::string brief = brief_name(name);
    if (brief.empty() || brief.size() > name.size() || short_name(name, width).size() > width) FAIL(name);
  }
  CHECK(short_name("app::detail::Reader::fill reader.cpp:12 [inlined]", 40) ==
        "...Reader::fill reader.cpp:12 [inlined]");
}

TEST_CASE("shortening merges no functions") {
  const Profile profile =
      make_profile({{"f(int)|f(char)|void g<long>(int)|void g<char>(int)|void h<long>(int)", 1, 4}});
  CHECK(collapsed(profile) == "f(int);f(char);g<long>;g<char>;h<...> 1\n");
  CHECK_THAT(collapsed(profile, {.tree = {.full_names = true}}), Contains(";void g<char>(int);void h<long>(int) 1"));
  CHECK_THAT(report(profile, {.output = "json"}),
             Contains(R"x("name": "h<...>")x") && Contains(R"x("full_name": "void h<long>(int)")x"));
}

TEST_CASE("an inlined frame is marked, and adds up with its function's calls") {
  const Profile profile = profile_with_lines("/src/a.c");
  CHECK(collapsed(profile) == "main;step [inlined] 2\nmain;step 1\n");
  CHECK(collapsed(profile, {.tree = {.lines = true}}) ==
        "main a.c:3;step a.c:1 [inlined] 2\nmain a.c:2;step a.c:1 1\n");
  CHECK_THAT(split(report(profile, {.output = "flat"}), '\n').at(1),
             Catch::StartsWith("100.0%") && Catch::EndsWith(" step"));
}

TEST_CASE("focus and ignore pick stacks, and hide takes frames out") {
  const Profile profile = make_profile({{"main|a(int)|libc.so.6`malloc", 3, 12}, {"main|b", 2, 8}, {"idle", 1, 4}});
  CHECK(collapsed(profile, {.filter = {.focus = "^a$"}}) == "main;a;malloc 3\n");
  CHECK(collapsed(profile, {.filter = {.focus = "main", .ignore = "libc\\.so"}}) == "main;b 2\n");
  CHECK(collapsed(profile, {.filter = {.hide = "malloc|^b$|idle"}}) == "main 2\nmain;a 3\n[hidden] 1\n");
  CHECK(collapsed(profile_with_lines("/src/a.c"), {.filter = {.hide = "step"}}) == "main 3\n");
  CHECK(collapsed(profile_with_lines("/src/a.c"), {.filter = {.ignore = "^/src/"}}).empty());
  CHECK_THAT(report(profile, {.filter = {.focus = "malloc"}}), Contains("--focus malloc kept 50.0% of 24.0 ms"));
  CHECK_THAT(report(profile, {.output = "flat", .filter = {.focus = "nothing"}}), Contains("left by --focus nothing"));
}

TEST_CASE("no pattern and no name makes a filter slow") {
  const Profile profile = make_profile({{std::string(200'000, 'a'), 1, 4}, {std::string(200'000, '<'), 1, 4}});
  CHECK(collapsed(profile, {.filter = {.focus = "(a|aa)+(a*)*b"}}).empty());
}

TEST_CASE("threads are picked by id or name") {
  const Profile profile = make_profile({{"a", 1, 4, 0}, {"b", 1, 4, 1}, {"c", 1, 4, 2}, {"d", 1, 4, kNone}});
  CHECK(collapsed(profile, {.filter = {.thread = "11"}}) == "b 1\n");
  CHECK(collapsed(profile, {.filter = {.thread = "1,10,20"}}) == "a 1\nc 1\n");
  CHECK(collapsed(profile, {.filter = {.thread = "^work"}}) == "b 1\n");
}

TEST_CASE("labels pick samples and group them") {
  Profile profile = make_profile({{"a", 3, 12}, {"b", 2, 8}, {"c", 1, 4}});
  profile.run.labels = {{{"route", "/x=1"}, {"user", "u"}}, {{"route", "/y"}}};
  profile.run.totals[0].labels = 0;
  profile.run.totals[1].labels = 1;
  CHECK(collapsed(profile, {.filter = {.labels = {"route=/x=1", "route=/y"}}}) == "a 3\nb 2\n");
  CHECK(collapsed(profile, {.filter = {.labels = {"route=/y", "user=u"}}}).empty());
  CHECK(collapsed(profile, {.filter = {.labels = {"route="}}}) == "c 1\n");
  CHECK(collapsed(profile, {.tree = {.group = "route"}}) == "[route=/x=1];a 3\n[route=/y];b 2\n[no route];c 1\n");
  CHECK_THAT(report(profile, {.output = "flat", .tree = {.threads = true, .group = "user"}}),
             Contains("[main tid=10] [user=u] 50.0%"));
}

TEST_CASE("reversing turns stacks over, and changes no function's cost") {
  const Profile profile = make_profile({{"main|a|leaf", 3, 12}, {"main|b|leaf", 2, 8}, {"main|a", 1, 4}});
  CHECK(collapsed(profile, {.tree = {.reverse = true}}) == "leaf;a;main 3\nleaf;b;main 2\na;main 1\n");
  const bool threads = GENERATE(false, true);
  CHECK(report(profile, {.output = "overview,flat", .tree = {.threads = threads, .reverse = true}}) ==
        report(profile, {.output = "overview,flat", .tree = {.threads = threads}}));
}

TEST_CASE("a wrong filter, field or path is refused before anything starts") {
  CHECK_THROWS_WITH(validate({.filter = {.hide = "f("}}), Contains("--hide") && Contains("missing )"));
  CHECK_THROWS_WITH(validate({.fields = "time,symbol"}), Contains("'symbol'") && Contains("srccode"));
  for (const ReportOptions& options : {ReportOptions{.filter = {.thread = "*"}},
                                       {.filter = {.labels = {"route"}}},
                                       {.sources = {.source_maps = {"/old"}}},
                                       {.sources = {.debug_directories = {"/no/such/folder"}}}}) {
    CHECK_THROWS_AS(validate(options), std::invalid_argument);
  }
}

TEST_CASE("samples are listed as by perf script") {
  const test::Scratch directory;
  std::ofstream(directory / "a.c") << "int step;\r\ncall();\n\tinlined(\x1b);";
  Profile profile = profile_with_lines(directory / "a.c");
  profile.run.timeline.pop_back();
  CHECK(report(profile, {.output = "samples"}) ==
        "# Only 2 of 3 samples have a time, and are listed.\n"
        "main 10/10 [001]    0.000000:    4000000 cpu:\n"
        "\t            1010 step (/bin/app)\n\t            1000 main (/bin/app)\n\n"
        "main 10/10 [001]    0.001000:    4000000 cpu:\n"
        "\t            1020 step (inlined)\n\t            1020 main (/bin/app)\n\n");
  CHECK_THAT(report(profile, {.output = "samples", .fields = "tid,sym,insn,srcline"}),
             Catch::EndsWith("10 step insn: -\n  a.c:1\n10 step (inlined) insn: 48 ff c0\n  a.c:1\n"));
  CHECK_THAT(report(profile, {.output = "samples", .fields = "stack,srccode"}),
             Contains("\tstep (inlined)\n|1        int step;\n\tmain\n|3                inlined(\\x1b);\n\n"));
  profile.run.timeline.clear();
  CHECK_THROWS_WITH(report(profile, {.output = "samples"}), Contains("no times"));
}

TEST_CASE("source gives each line its self and total cost") {
  const test::Scratch directory;
  std::ofstream(directory / "a.c") << "one\ntwo\nthree\n";
  CHECK_THAT(report(profile_with_lines(directory / "a.c"), {.output = "source", .filter = {.focus = "main"}}),
             Contains("100.0% 100.0%  a.c:1  one\n") && Contains("100.0% 100.0%      1  one\n") &&
                 Contains("main in app: 0.0% (0 ns) self, 100.0% (12.0 ms) total\n") &&
                 Contains("        33.3%      2  two\n        66.7%      3  three\n"));
  CHECK_THAT(report(typical_profile(), {.output = "source=1"}), Contains("No line information") && Contains("3 more"));
}

TEST_CASE("the cache of sources stays within its capacity, and opens only files") {
  const test::Scratch directory;
  const SourceOptions options;
  SourceFiles files(options, std::nullopt, 2500);
  for (const char* name : {"a", "b", "c", "a"}) {
    std::ofstream(directory / name) << std::string(1000, *name);
    CHECK(files.find(directory / name)->line(1) == std::string(1000, *name));
    CHECK(files.memory() <= 2500);
  }
  std::ofstream(directory / "large") << std::string(3000, 'x');
  REQUIRE(test::run({"mkfifo", directory / "pipe"}).status == 0);
  for (const char* name : {"large", "pipe", ".", "missing"}) CHECK(files.find(directory / name) == nullptr);
}

TEST_CASE("a small share of unsampled time gets its hint when it is among the hottest paths") {
  std::vector<Stack> stacks = {{"[unsampled]", 0, 25}};
  for (int index = 0; index < 200; ++index) stacks.push_back({"f" + std::to_string(index), 1, 4});
  CHECK_THAT(report(make_profile(stacks), {}), Contains("3.0% is [unsampled]"));
}

}  // namespace
}  // namespace stacktap::report::testing

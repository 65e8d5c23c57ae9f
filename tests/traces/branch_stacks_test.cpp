// The import of perf's branch stacks, and what is counted of a trace.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "report/recording/recording.h"
#include "report/source/branches.h"
#include "tests/report/profile_builder.h"
#include "tests/support/property.h"

namespace stacktap::report {
namespace {

using Catch::Contains;

const std::string kMapping = "PERF_RECORD_MMAP2 7/7: [0x555555555000(0x1000) @ 0x1000 08:01 12 0]: r-xp /opt/my app\n";

/// `first-last` for each stretch, and a line for each trace.
std::string traces_of(const Profile& profile) {
  std::string text;
  for (const Total& total : profile.run.totals) {
    if (total.trace == kNone) continue;
    for (const Index index : profile.run.traces[total.trace]) {
      const Stretch& stretch = profile.run.stretches[index];
      text += fmt::format("{:x}-{:x} ", profile.locations[stretch.front()].address,
                          profile.locations[stretch.back()].address);
    }
    text += '\n';
  }
  return text;
}

TEST_CASE("branch stacks are read as each version and choice of fields prints them") {
  const std::string sample = GENERATE(
      "    555555555048 0x555555555030/0x555555555040/P/-/-/1  0x555555555010/0x555555555020/M/-/-/9 \n",
      "    555555555048 0x555555555030/0x555555555040/P/-/-/1/COND/-  0x555555555010/0x555555555020/M/-/-/9/CALL/-\r\n",
      " 7 555555555048 0x555555555030/0x555555555040/P/-/-/1  0x555555555010/0x555555555020/M/-/-/9\n",
      "555555555048 (/opt/my app) 0x555555555030(/opt/my app)/0x555555555040(/opt/my app)/P/-/-/1 "
      "0x555555555010(/opt/my app)/0x555555555020(/opt/my app)/P/-/-/1\n",
      "\n\t    555555555048\n\t    555555555105\n 0x555555555030/0x555555555040/P/-/-/1 "
      "0x555555555010/0x555555555020/P/-/-/1\n");
  const std::string before = GENERATE("", "\xef\xbb\xbf", "Branches of my app\n\n", "# ========\n",
                                      "PERF_RECORD_MMAP -1/0: [0xffffffff81000000(0xc00000) @ 0]: x [kernel]\n");
  const Profile profile =
      decode_recording(before + (sample.starts_with(" 7") ? " 7 " : "") + kMapping + sample + sample);
  CHECK(traces_of(profile) == "1010-1010 1020-1030 1040-1048 \n1010-1010 1020-1030 1040-1048 \n");
  CHECK(profile.modules.at(0).path == "/opt/my app");
  CHECK_THAT(testing::report(profile, {.output = "collapsed"}), Catch::EndsWith("[my app] 2\n"));
  CHECK_THAT(testing::report(profile, {.output = "samples"}), Contains("[my app] at 1020:"));
}

TEST_CASE("nothing has run after the branch that a precise sample names") {
  CHECK(traces_of(decode_recording(kMapping + "555555555030 0x555555555030/0x555555555010/P/-/-/1\n")) ==
        "1030-1030 1010-1010 \n");
}

TEST_CASE("a text of branch stacks with none in it, or with too many, is refused by name") {
  CHECK_THROWS_WITH(decode_recording(kMapping), Contains("perf record -b"));
  std::string line = "10";
  for (int branch = 0; branch <= 1024; ++branch) line += " 0x1/0x2/P/-/-/0";
  CHECK_THROWS_WITH(decode_recording(line + '\n'), Contains("over 1024 branches"));
  CHECK_THROWS_WITH(testing::report(testing::typical_profile(), {.output = "brstack"}), Contains("-e trace"));
}

std::string random_branch_stacks() {
  const auto address = [] { return 0x555555555000 + test::pick(0x1000); };
  std::string text = kMapping;
  for (std::size_t samples = 1 + test::pick(4); samples-- > 0; text += '\n') {
    text += fmt::format("{:x}", address());
    for (std::size_t branches = 1 + test::pick(5); branches-- > 0;)
      text += fmt::format(" {:#x}/{:#x}/P/-/-/0", address(), address());
  }
  return text;
}

TEST_CASE("traces survive the export and a recording") {
  test::check_property([] {
    const Profile profile = decode_recording(random_branch_stacks());
    const Profile saved = decode_recording(encode_recording(profile));
    const auto sorted_lines = [](const Profile& of) {
      auto lines = testing::split(traces_of(of), '\n');
      std::ranges::sort(lines);
      return lines;
    };
    RC_ASSERT(sorted_lines(saved) == sorted_lines(profile));
    RC_ASSERT(sorted_lines(decode_recording(testing::report(saved, {.output = "brstack"}))) == sorted_lines(profile));
  });
}

TEST_CASE("damaged branch stacks are read or refused") {
  test::check_property([] {
    std::string text = random_branch_stacks();
    for (std::size_t faults = 1 + test::pick(6); faults-- > 0;) {
      constexpr std::string_view kLetters = "0x/ \t\n()[]<>@:f";
      text.replace(test::pick(text.size()), test::pick(20), 1, kLetters[test::pick(kLetters.size())]);
    }
    try {
      const Profile profile = decode_recording(text);
      for (const char* output : {"source", "samples", "brstack"})
        RC_ASSERT(!testing::report(profile, {.output = output}).empty());
    } catch (const std::runtime_error& error) {
      RC_ASSERT(*error.what() != '\0');
    }
  });
}

TEST_CASE("a loop's pattern is counted in whole rounds, though each trace starts in its slow part") {
  // 0: jne 4   2: pause   4: jmp 0. One turn in four does not jump.
  Profile profile{.functions = {{.name = "loop"}}};
  for (const auto& [address, bytes] : {std::pair(0U, "\x75\x02"), std::pair(2U, "\xf3\x90"), std::pair(4U, "\xeb\xfa")})
    profile.locations.push_back({.address = address, .functions = {0}, .instruction = bytes, .offset = address});
  enum : Index { kFromPause, kTaken, kBack, kThroughPause };
  profile.run.stretches = {{1, 2}, {0}, {2}, {0, 1, 2}};
  Trace trace{kFromPause};
  while (trace.size() < 33) trace.insert(trace.end(), {kTaken, kBack, kTaken, kBack, kTaken, kBack, kThroughPause});
  trace.resize(33);
  profile.run.traces = {trace};
  profile.run.totals = {{.samples = 1, .trace = 0}, {.samples = 1, .trace = 0}};

  const std::vector<Branch> branches = count_branches(profile);
  REQUIRE(branches.size() == 1);
  CHECK(describe_branch(profile, FunctionNames(profile, {}), branches[0]) ==
        "taken 75.0% of 32, to +0x4; 25.0% on to +0x2");
}

}  // namespace
}  // namespace stacktap::report

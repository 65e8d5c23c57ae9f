#include <catch2/catch.hpp>
#include <cstdlib>
#include <ctime>

#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;

/// A sample each millisecond: 500 in `first`, 500 in `second` on another thread, 1,000 in `third`.
Profile three_phases() {
  return make_profile({{"main|first", 500, 500}, {"start|second", 500, 500, 1}, {"main|third", 1000, 1000}});
}

std::string between(const std::string& from, const std::string& to, const Profile& profile = three_phases()) {
  return report(profile, {.output = "collapsed", .time = {.from = from, .to = to}});
}

void set_zone(const char* zone) {
  setenv("TZ", zone, 1);
  tzset();
}

TEST_CASE("a range includes its start and leaves out its end") {
  CHECK(between("0.5", "1") == "start;second 500\n");
  CHECK(between("499ms", "501ms") == "main;first 1\nstart;second 1\n");
  CHECK(between("-250ms", "") == "main;third 250\n");
  CHECK(between("", "-1.5s") == "main;first 500\n");
  CHECK(between("-1h", "1h") == between("", ""));
  CHECK(report(three_phases(), {.output = "collapsed", .filter = {.thread = "worker"}, .time = {.from = "0.9"}}) ==
        "start;second 100\n");
}

TEST_CASE("clock times are local, both given and printed") {
  set_zone("EAST-2");  // The profile starts at 22:13:20 UTC on 14 November 2023.
  CHECK(between("00:13:20.5", "00:13:21") == "start;second 500\n");
  CHECK(between("2023-11-15T00:13:21.9", "") == "main;third 100\n");
  CHECK_THAT(
      report(three_phases(), {.output = "tree", .time = {.from = "1", .to = "1.002", .times = true, .clock = true}}),
      Contains("2023-11-15 00:13:21.000000") && Contains("2023-11-15 00:13:21.001000"));
  set_zone("UTC");
}

TEST_CASE("an empty, backwards or outlying range is refused with the recording's span") {
  CHECK_THROWS_WITH(between("1", "1"), Contains("is empty") && Contains("0s to 2s"));
  CHECK_THROWS_WITH(between("1.5", "1"), Contains("is backwards") && Contains("0s to 2s"));
  CHECK_THROWS_WITH(between("3", ""), Contains("outside") && Contains("0s to 2s"));
  for (const char* wrong : {"soon", "25:00", "14:03:61", "2023-02-30T10:00"}) {
    CHECK_THROWS_WITH(validate({.time = {.from = wrong}}), Contains("is no time for --from"));
  }
}

TEST_CASE("a timeline that has lost its start says what it covers, and the totals stay whole") {
  Profile profile = three_phases();
  profile.run.timeline.erase(profile.run.timeline.begin(), profile.run.timeline.begin() + 700);
  profile.run.timeline_start = 700 * kMillisecond;
  profile = decode_recording(encode_recording(profile));
  CHECK_THROWS_WITH(between("0.5", "", profile), Contains("covers only 0.7s to 2s"));
  CHECK(between("0.7", "1", profile) == "start;second 300\n");
  CHECK(between("", "", profile) == between("", ""));
}

TEST_CASE("heaviest gives each thread's most frequent stack") {
  CHECK(report(three_phases(), {.output = "heaviest"}) ==
        "[main tid=10]: 1,000 of 1,500 samples (66.7%), 1.00 s\n  third\n  main\n\n"
        "[worker tid=11]: 500 of 500 samples (100.0%), 500 ms\n  second\n  start\n");
}

}  // namespace
}  // namespace stacktap::report::testing

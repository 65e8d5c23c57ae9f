#include <catch2/catch.hpp>
#include <protozero/pbf_reader.hpp>

#include "report/recording/gzip.h"
#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {
namespace {

/// The ids of the messages in one repeated field of profile.proto's `Profile`.
std::vector<std::uint64_t> ids_in(const std::string& profile, protozero::pbf_tag_type field) {
  std::vector<std::uint64_t> ids;
  for (protozero::pbf_reader reader(profile); reader.next(field);) {
    protozero::pbf_reader message = reader.get_message();
    ids.push_back(message.next(1) ? message.get_uint64() : 0);
  }
  return ids;
}

TEST_CASE("pprof's ids run 1, 2, 3 as Parca demands, with the program's mapping first") {
  const Profile profile = make_profile({{"libc.so.6`start|libz.so`inflate|main", 1, 4}});
  const std::string exported = report(profile, {.output = "pprof"});
  const std::string bytes = gunzip(exported);
  constexpr protozero::pbf_tag_type kMapping = 3;
  constexpr protozero::pbf_tag_type kLocation = 4;
  constexpr protozero::pbf_tag_type kFunction = 5;
  for (const auto field : {kMapping, kLocation, kFunction})
    CHECK(ids_in(bytes, field) == std::vector<std::uint64_t>{1, 2, 3});

  const Profile read = decode_recording(exported);
  CHECK(read.modules.front().path == "/bin/app");
  CHECK(report(read, {.output = "collapsed", .tree = {.modules = true}}) ==
        "libc.so.6`start;libz.so`inflate;app`main 1\n");
  for (const Location& location : read.locations)
    CHECK(location.module == read.functions[location.functions[0]].module);
}

TEST_CASE("pprof's inuse_objects takes the live blocks to be of the stack's mean size") {
  Profile profile = make_profile({{"main", 1, 1}});
  profile.run.timeline.clear();
  profile.run.events = {{"alloc", "bytes"}, {"alloc:objects", "count"}, {"alloc:live", "bytes"}};
  profile.run.totals = {{0, 0, 0, kNone, 8, 8000}, {1, 0, 0, kNone, 8, 80}, {2, 0, 0, kNone, 2, 2000}};
  const Profile read = decode_recording(report(profile, {.output = "pprof"}));
  CHECK(report(read, {.output = "collapsed", .event = "inuse_objects", .total = true}) == "main 20\n");
}

}  // namespace
}  // namespace stacktap::report::testing

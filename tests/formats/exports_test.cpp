// Other tools read what the installed product writes.
#include <fstream>

#include "tests/production/common.h"
#include "tests/report/profile_builder.h"

namespace stacktap::test {
namespace {

TEST_CASE("go tool pprof reads an export and a recording, with their totals, mappings, lines and threads") {
  const Desk desk;
  desk.output_of({helper(), "run", "-f", "run.stacktap", "--", target("eventful"), "phases", "0.2"});
  desk.output_of({helper(), "report", "-f", "run.pb.gz", "run.stacktap"});
  const auto pprof = [&](const Arguments& arguments) {
    return run(Arguments{"go", "tool", "pprof", "-symbolize=none"} + arguments, {.directory = desk.path()}).out;
  };
  const auto total = static_cast<std::uint64_t>(desk.report({"run.stacktap"}).total);
  for (const char* file : {"run.pb.gz", "run.stacktap"}) {
    CHECK_THAT(pprof({"-top", "-unit=ns", file}),
               Contains(std::to_string(total) + "ns total") && Contains("phase_two"));
  }
  const std::string notes = desk.output_of({"readelf", "-n", target("eventful")});
  const std::string build_id = notes.substr(notes.find("Build ID: ") + 10, 40);
  CHECK_THAT(pprof({"-raw", "run.pb.gz"}),
             Contains("eventful " + build_id) && Contains("eventful.cpp:") && Contains("thread"));
}

TEST_CASE("go tool pprof adds up the chunks of a recording, but not their levels") {
  using namespace report::testing;
  std::vector<report::Profile> parts = parts_of(typical_profile(), {30'000'000, 80'000'000, 160'000'000});
  for (report::Profile& part : parts) {
    part.run.events.push_back({"alloc:live", "bytes"});
    part.run.totals.push_back({1, part.run.totals[0].stack, 0, report::kNone, 1, 500 + part.run.duration / 10'000'000});
  }
  const Desk desk;
  std::ofstream(desk / "parts.stacktap") << recording_of(parts);
  const auto pprof = [&](const Arguments& arguments) {
    return desk.output_of(Arguments{"go", "tool", "pprof", "-symbolize=none"} + arguments +
                          Arguments{"parts.stacktap"});
  };
  CHECK_THAT(pprof({"-top", "-unit=ms"}), Contains("Duration: 2s") && Contains("of 1000ms total") &&
                                              Catch::Matches("[^]*400ms +40.00% +40.00% +400ms +40.00% +malloc\n[^]*"));
  CHECK_THAT(pprof({"-top", "-unit=ms", "-tagfocus=thread=worker"}), Contains("accounting for 200ms"));
  CHECK_THAT(pprof({"-top", "-sample_index=alloc:live"}), Contains("of 700B total"));
}

TEST_CASE("diff exits with 1 for a regression alone") {
  const Desk desk;
  std::ofstream(desk / "before.folded") << "main;parse 1000\nmain;fetch 1000\n";
  std::ofstream(desk / "after.folded") << "main;parse 1010\nmain;fetch 1300\n";
  const auto diff = [&](const char* before, const char* after) {
    return stacktap({"diff", "--fail-above", "5%", before, after}, desk.launch());
  };
  const Outcome slower = diff("before.folded", "after.folded");
  CHECK(slower.status == 1);
  CHECK_THAT(slower.err, Contains("fetch (+30.0%)") && !Contains("parse"));
  CHECK(diff("after.folded", "before.folded").status == 0);
}

}  // namespace
}  // namespace stacktap::test

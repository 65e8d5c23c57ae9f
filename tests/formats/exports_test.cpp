// Other tools read what the installed product writes.
#include <fstream>

#include "tests/production/common.h"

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

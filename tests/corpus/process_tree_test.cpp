// What a report says of a tree of processes, and what many profiles in a row do to one process.
#include <catch2/catch.hpp>
#include <csignal>
#include <regex>

#include "tests/support/product.h"

namespace stacktap::test {
namespace {

namespace fs = std::filesystem;

std::size_t lines_matching(const std::string& text, const std::string& pattern) {
  const std::regex line(pattern);
  return std::distance(std::sregex_iterator(text.begin(), text.end(), line), {});
}

TEST_CASE("a report merges processes, unless --processes keeps them apart") {
  const Scratch scratch;
  const std::string recording = scratch / "tree.stacktap";
  const std::string program = target("corpus") + " no_signal_stack";
  REQUIRE(stacktap({"run", "-f", recording, "--", "sh", "-c", program + " & " + program + "; wait"}).status == 0);
  const std::string work = "no_signal_stack[^\n]*corpus_work \\d+\n";
  CHECK(lines_matching(stacktap({"report", "-o", "collapsed", recording}).out, work) == 1);
  CHECK(lines_matching(stacktap({"report", "-o", "collapsed", "--processes", recording}).out, work) == 2);
}

TEST_CASE("starts and stops in a row do not harm eight spinning threads") {
  const bool preloaded = GENERATE(false, true);
  const char* const wanted = getenv("STACKTAP_CORPUS_RESTARTS");
  const int restarts = wanted != nullptr ? std::stoi(wanted) : 20;
  const Scratch scratch;
  Process program({target("corpus_spinners")}, {.environment = {preloaded ? "LD_PRELOAD=" + agent() : "LD_PRELOAD="}});
  program.wait_for_output("spinning");
  const auto footprint = [&] {
    const std::string process = "/proc/" + program.id();
    return std::tuple(lines_matching(read_file(process + "/maps"), "stacktap-store"), read_file(process + "/timers"),
                      std::distance(fs::directory_iterator(process + "/fd"), {}));
  };
  const auto before = footprint();
  double samples = 0;
  for (int turn = 0; turn < restarts; ++turn) {
    REQUIRE(stacktap({"start", "-i", turn % 2 == 0 ? "4ms" : "100us", program.id()}).status == 0);
    const Outcome stop = stacktap({"stop", "-f", scratch / "last.json", program.id()});
    REQUIRE(stop.status == 0);
    samples += JsonReport(read_file(scratch / "last.json")).samples;
  }
  CHECK(samples > 0);
  CHECK(eventually([&] { return footprint() == before; }));
  kill(program.pid(), SIGTERM);
  const Outcome outcome = program.wait();
  CHECK(outcome.status == 0);
  CHECK(outcome.err.empty());
}

}  // namespace
}  // namespace stacktap::test

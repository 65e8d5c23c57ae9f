// What sampling costs a Python program, beside py-spy.
#include "report/analysis/health.h"
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {
namespace {

constexpr int kPythonRounds = 5;

Arguments deep_python(const std::string& probe, const std::string& argument) {
  return {"/usr/bin/python3", STACKTAP_SOURCE_DIR "/tests/bench/probes/deep.py", probe, argument};
}

/// Debian does not have it.
std::string find_py_spy(const test::Scratch& scratch) {
  if (test::run({"sh", "-c", "command -v py-spy"}).status == 0) return "py-spy";
  output_of_long({"micromamba", "create", "-y", "-q", "-p", scratch / "peer", "-c", "conda-forge", "py-spy"});
  return scratch / "peer/bin/py-spy";
}

void print_python_sample() {
  const Recording recording;
  const Arguments command =
      recording.run({"--signal", "40"}) + deep_python("signals", test::target("libbench_signals_library.so"));
  Numbers best = numbers_from(command);
  for (int round = 1; round < kPythonRounds; ++round) best = std::min(best, numbers_from(command));
  const report::Profile profile = recording.read();
  require(static_cast<double>(report::assess(profile, 0).total.samples) >= best.at(2),
          "not every signal became a sample");
  require(std::ranges::count(profile.functions, "handle_level_27", &report::Function::name) == 1, "no Python frames");
  print({"Whole sample, 30 Python frames", best.at(0), "ns", {"empty handler", best.at(1)}, times_peer(2)});
}

}  // namespace

void python_frames_section() {
  print_python_sample();

  const test::Scratch scratch;
  const Recording recording;
  const std::array profilers{Arguments{}, recording.run(),
                             Arguments{find_py_spy(scratch), "record", "--native", "--rate", "250", "--format", "raw",
                                       "--output", scratch / "peer.txt", "--"}};
  Numbers lost(profilers.size(), 1);
  for (int round = 0; round < kPythonRounds; ++round) {
    for (std::size_t i = 0; i < profilers.size(); ++i) {
      std::filesystem::remove(scratch / "lost");
      test::run(profilers[i] + deep_python("gaps", scratch / "lost"));  // py-spy often fails as its child exits.
      lost[i] = std::min(lost[i], numbers_in(test::read_file(scratch / "lost")).at(0));
    }
  }
  print({"Time that a Python thread loses at 250 Hz",
         100 * (lost[1] - lost[0]),
         "%",
         {"py-spy --native", 100 * (lost[2] - lost[0])},
         times_peer(0.2)});
}

}  // namespace stacktap::bench

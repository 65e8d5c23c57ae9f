// What the sections measure with.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "report/report.h"
#include "tests/support/product.h"

namespace stacktap::bench {

using test::Arguments;
using test::operator+;  // NOLINT(misc-unused-using-decls): for the sections.
using Numbers = std::vector<double>;

inline constexpr double kKilobyte = 1024;
inline constexpr double kMegabyte = 1024 * kKilobyte;

inline void require(bool condition, const std::string& otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

/// Throws unless the command succeeded.
inline std::string output_of(const test::Outcome& outcome) {
  require(outcome.status == 0, "exit status " + std::to_string(outcome.status) + ": " + outcome.err);
  return outcome.out;
}

inline Numbers numbers_in(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<double>(stream), {}};
}

/// Runs a probe, and returns what it printed.
inline Numbers numbers_from(const Arguments& command) { return numbers_in(output_of(test::run(command))); }

inline double median(Numbers values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

/// For a command that may take longer than a Process waits.
inline std::string output_of_long(const Arguments& command, const test::Launch& launch = {}) {
  const test::Scratch scratch;
  test::Process process(
      Arguments{"sh", "-c", R"("$@"; status=$?; touch "$0"; exit $status)", scratch / "ended"} + command, launch);
  test::eventually([&] { return std::filesystem::exists(scratch / "ended"); }, std::chrono::hours(1));
  return output_of(process.wait());
}

struct Effort {
  double seconds;
  double megabytes;  ///< Resident, at the peak.
};

inline Effort effort_of(const Arguments& command) {
  const test::Scratch scratch;
  output_of_long(Arguments{"/usr/bin/time", "-f", "%e %M", "-o", scratch / "time"} + command);
  const Numbers numbers = numbers_in(test::read_file(scratch / "time"));
  return {numbers.at(0), numbers.at(1) / kKilobyte};
}

/// A recording in a scratch directory.
class Recording {
 public:
  [[nodiscard]] std::string file() const { return directory_ / "profile.stacktap"; }
  [[nodiscard]] report::Profile read() const { return report::decode_recording(test::read_file(file())); }

  /// The start of a command line that records the rest of it here.
  [[nodiscard]] Arguments run(const Arguments& options = {}) const {
    return Arguments{test::helper(), "run", "-f", file()} + options + Arguments{"--"};
  }

 private:
  test::Scratch directory_;
};

// The peers, each as the start of a command line. They sample as often as stacktap does by default.

inline Arguments under_gperftools() {
  return {"env", "LD_PRELOAD=libprofiler.so.0", "CPUPROFILE=gperftools.prof", "CPUPROFILE_FREQUENCY=250"};
}

inline Arguments under_perf(const std::string& file, const std::string& period = "4000000") {
  const char* event = geteuid() == 0 ? "cpu-clock" : "cpu-clock:u";  // Only root may sample the kernel.
  return {"perf", "record", "-qNB", "--no-bpf-event", "-e", event, "-c", period, "--call-graph", "dwarf",
          "-o",   file,     "--"};
}

}  // namespace stacktap::bench

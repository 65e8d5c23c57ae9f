// How right and how quick symbols are, on a large optimised C++ program.
#include <fcntl.h>
#include <fmt/core.h>

#include <fstream>
#include <random>

#include "report/symbols/elf/elf_file.h"
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"
#include "tests/page/profiles.h"
#include "tests/symbols/agreement.h"

namespace stacktap::bench {
namespace {

/// 10,000 random addresses within the functions of `binary`.
report::Profile name_random_addresses(const std::string& binary) {
  std::vector<std::uint64_t> addresses;
  std::istringstream symbols(output_of_long({"sh", "-c", R"(nm -S "$0" | grep -E '^\w+ \w+ [tTW] ')", binary}));
  std::mt19937_64 random;
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  for (std::string rest; std::getline(symbols >> std::hex >> start >> size, rest);) {
    for (std::uint64_t offset = random() % 64; offset < size; offset += 64) addresses.push_back(start + offset);
  }
  std::ranges::shuffle(addresses, random);
  addresses.resize(std::min<std::size_t>(addresses.size(), 10'000));

  const int fd = open(binary.c_str(), O_RDONLY | O_CLOEXEC);
  report::Snapshot snapshot{
      .modules = {{.path = binary, .build_id = report::ElfFile::borrow(fd).value().build_id(), .fd = fd}}};
  for (const std::uint64_t address : addresses) snapshot.locations.push_back({.module = 0, .address = address});
  report::Profile profile = report::symbolize(std::move(snapshot));
  close(fd);
  return profile;
}

void print_agreement(const std::string& name, const std::string& binary) {
  const test::Agreement agreement = test::compare_with_llvm(name_random_addresses(binary), 0, binary);
  for (const std::string& difference : agreement.differences) fmt::print(stderr, "{}\n", difference);
  const double differing = static_cast<double>(agreement.differences.size()) / static_cast<double>(agreement.addresses);
  print({name + ": frames as llvm-symbolizer's", 100 * (1 - differing), "%", {}, at_least(99.9)});
}

double seconds_since(const std::string& marker) {
  return std::chrono::duration<double>(std::chrono::file_clock::now() - std::filesystem::last_write_time(marker))
      .count();
}

}  // namespace

void symbols_section() {
  const test::Scratch build;
  output_of_long(
      {"cmake", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=RelWithDebInfo", "-S", STACKTAP_SOURCE_DIR, "-B", build.path()});
  output_of_long({"cmake", "--build", build.path(), "-j2", "--target", "stacktap"});
  const std::string binary = build / "bin/stacktap";
  print_agreement("stacktap with -O2 -g", binary);

  std::ofstream(build / "large") << report::encode_recording(report::testing::large_profile(50'000, 500'000));
  const Arguments work{
      "sh",
      "-c",
      R"(for view in tree flat json html svg pprof; do "$0" report -o $view -f /dev/null "$1"; done; touch "$2")",
      binary,
      build / "large",
      build / "ended"};
  output_of_long(Arguments{test::helper(), "run", "--lines", "-o", "flat", "-f", "/dev/null", "--"} + work);
  const double ours = seconds_since(build / "ended");
  output_of_long(under_perf(build / "perf.data") + work);
  output_of_long({"perf", "report", "--stdio", "-i", build / "perf.data"});
  print({"from the end of sampling to a report with lines",
         ours,
         "s",
         {"perf", seconds_since(build / "ended")},
         times_peer(0.2)});
}

void large_binary_section() {
  const char* binary = getenv("STACKTAP_BENCH_BINARY");
  require(binary != nullptr, "set STACKTAP_BENCH_BINARY to an unstripped program, or to its debug file");
  const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  static_cast<void>(name_random_addresses(binary));
  print({"a large binary: naming 10,000 addresses",
         std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(), "s"});
  const std::string status = test::read_file("/proc/self/status");
  print({"a large binary: peak memory",
         numbers_in(status.substr(status.find("VmHWM:") + 6)).at(0) / kKilobyte,
         "MB",
         {},
         at_most(1024)});
}

}  // namespace stacktap::bench

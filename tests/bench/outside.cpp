// What sampling from outside costs, beside perf.
#include <sys/resource.h>

#include <regex>

#include "report/analysis/health.h"
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {
namespace {

double cpu_of_children() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const auto seconds = [](timeval time) { return double(time.tv_sec) + double(time.tv_usec) / 1e6; };
  return seconds(usage.ru_utime) + seconds(usage.ru_stime);
}

/// The CPU seconds of a command, less those that the program under it says that it used.
double cpu_beside_program(const Arguments& command) {
  const double before = cpu_of_children();
  const std::string output = output_of(test::run(command));
  const std::size_t told = output.find("\ncpu ");
  return cpu_of_children() - before - (told == std::string::npos ? 0 : std::stod(output.substr(told + 5)));
}

std::string first_match(const std::string& text, const char* expression) {
  std::smatch match;
  require(std::regex_search(text, match, std::regex(expression)), "no function in: " + text);
  return match[1];
}

}  // namespace

void outside_section() {
  constexpr int kRounds = 5;
  const test::Scratch scratch;
  const std::string perf_file = scratch / "perf.data";
  const auto under = [&](const char* way) {
    return Arguments{test::helper(), "run", way, "-f", scratch / "p.txt", "--"};
  };

  // Noise only adds, so the least of each is kept.
  const Recording recording;
  const std::vector<Arguments> profilers{
      {}, recording.run({"--outside"}), under_perf(perf_file), under("--outside=stops")};
  Numbers lost(profilers.size(), 1);
  double rate = 0;  // It is drawn for each run, so the loss is scaled to perf's.
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < profilers.size(); ++i) {
      const double share = numbers_from(profilers[i] + Arguments{test::target("bench_gaps")}).at(0);
      if (i == 1 && share < lost[i]) rate = report::assess(recording.read(), 0).rate.value_or(0);
      lost[i] = std::min(lost[i], share);
    }
  }
  const auto added = [&](std::size_t profiler) { return 100 * (lost[profiler] - lost[0]); };
  print(
      {"CPU that a busy thread loses under --outside", added(1) * 250 / rate, "%", {"perf", added(2)}, times_peer(1)});
  print({"the same under --outside=stops", added(3), "%"});

  const auto busy_for = [](int seconds) {
    return Arguments{test::target("outside_static"), "split", std::to_string(seconds)};
  };
  constexpr int kSeconds = 10;
  const double ours = cpu_beside_program(under("--outside") + busy_for(kSeconds));
  const double perfs = cpu_beside_program(under_perf(perf_file) + busy_for(kSeconds)) +
                       cpu_beside_program({"perf", "report", "--stdio", "-i", perf_file});
  print({"Our own CPU for 10 s from outside, with the report",
         ours,
         "s",
         {"perf record and report", perfs},
         times_peer(0.2)});
  const double at_least = cpu_beside_program(under("--outside") + busy_for(1));
  print({"The recorder's CPU for a busy thread, of a core",
         100 * (ours - at_least) / (kSeconds - 1),
         "%",
         {},
         at_most(1)});
}

void kernel_section() {
  const test::Scratch scratch;
  const Arguments dd{"dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=500", "status=none"};
  output_of(test::run(Arguments{test::helper(), "run", "--kernel", "-f", scratch / "p.json", "--"} + dd));
  const test::JsonReport ours(test::read_file(scratch / "p.json"));
  const auto& [name, hottest] =
      *std::ranges::max_element(ours.functions, {}, [](const auto& function) { return function.second.self; });

  output_of(test::run(Arguments{"perf", "record", "-qNB", "-e", "cpu-clock", "-o", scratch / "perf.data"} + dd));
  const std::string perfs =
      output_of(test::run({"perf", "report", "--stdio", "--sort", "symbol", "-i", scratch / "perf.data"}));
  require(first_match(perfs, R"(%\s+\[k\] (\S+))") == name, "perf's hottest function is not " + name);
  print({"The share of dd's hottest kernel function, " + name,
         100 * hottest.self / ours.total,
         "%",
         {"perf", std::stod(first_match(perfs, R"(([\d.]+)%\s+\[k\])"))},
         percent_from_peer(10)});
}

}  // namespace stacktap::bench

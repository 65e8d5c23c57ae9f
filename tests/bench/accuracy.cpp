// Whether a profile's shares are the true ones, and its stated error covers the difference.
#include <cmath>

#include "report/analysis/health.h"
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {
namespace {

test::JsonReport json_of(const Recording& recording) {
  return test::JsonReport(output_of(test::stacktap({"report", "-o", "json", recording.file()})));
}

/// Half the sum of the differences between the profile's shares and those that the probe printed, in points.
double error_on(const std::string& probe) {
  const Recording recording;
  std::istringstream lines(output_of_long(recording.run() + Arguments{probe, "30"}));
  std::map<std::string, double> truth;
  for (std::string name; lines >> name;) lines >> truth[name];
  const test::JsonReport profile = json_of(recording);
  double seen = 0;
  for (const auto& [name, percent] : truth) seen += profile.share(name);
  double error = 0;
  for (const auto& [name, percent] : truth) error += std::abs(100 * profile.share(name) / seen - percent) / 2;
  return error;
}

bool covers(const Recording& recording, double true_share) {
  const report::Health health = report::assess(recording.read(), 0);
  const double share = json_of(recording).share("first_part");
  const auto weight = static_cast<std::uint64_t>(share * static_cast<double>(health.total.weight));
  return std::abs(share - true_share) <= health.sampling_error({1, weight});
}

struct Sweep {
  double pairs = 0;
  double covered = 0;
  double alarms = 0;

  /// Two runs at once, which nothing but chance sets apart.
  void add_pair(const Arguments& options, const Arguments& loop) {
    const std::array<Recording, 2> runs;
    const Arguments probe = Arguments{test::target("bench_loop")} + loop;
    test::Process first(runs[0].run(options) + probe, {});
    test::Process second(runs[1].run(options) + probe, {});
    const Numbers shares = numbers_in(output_of(first.wait()) + output_of(second.wait()));
    for (std::size_t run = 0; run < runs.size(); ++run) covered += covers(runs.at(run), shares.at(run)) ? 1 : 0;
    alarms += test::stacktap({"diff", "--fail-above", "5%", runs[0].file(), runs[1].file()}).status == 0 ? 0 : 1;
    ++pairs;
  }

  /// If the true rate is 95%, chance takes fewer than one sweep in 40 below the target.
  void print_rows(const std::string& name) const {
    const double least = std::floor(95 - 200 * std::sqrt(0.95 * 0.05 / (2 * pairs)));
    print({"Runs within the stated error: " + name, 50 * covered / pairs, "%", {}, at_least(least)});
    print({"false alarms of diff, in 20 pairs", 20 * alarms / pairs, "", {}, at_most(1)});
  }
};

Sweep sweep(const Arguments& options, const Arguments& periods, const Arguments& lengths) {
  Sweep result;
  for (const std::string& period : periods) {
    for (const std::string& seconds : lengths) {
      for (const char* kind : {"clock", "work"}) result.add_pair(options, {kind, period, seconds});
    }
  }
  return result;
}

}  // namespace

void truth_section() {
  const char* probe = getenv("STACKTAP_BENCH_TRUTH");
  require(probe != nullptr,
          "set STACKTAP_BENCH_TRUTH to a program that runs for argv[1] seconds, and then prints the name and the true "
          "percentage of each of its functions");
  Numbers errors(3);
  std::ranges::generate(errors, [probe] { return error_on(probe); });
  print({"Error on a program that knows its own shares", median(errors), "points", {}, at_most(1.6)});
}

void resonance_section() {
  const Arguments periods{"0.5", "1", "2", "3", "4", "4.18", "5", "6", "8", "10", "16.667", "20"};
  sweep({}, periods, {"1", "1", "3"}).print_rows("loops of 0.5 to 20 ms");
  sweep({}, {"4", "4.18"}, {"1", "1", "1", "1", "1", "2", "2", "2", "2", "2"}).print_rows("4 and 4.18 ms");
  sweep({"--outside"}, periods, {"1", "1"}).print_rows("0.5 to 20 ms, --outside");
}

}  // namespace stacktap::bench

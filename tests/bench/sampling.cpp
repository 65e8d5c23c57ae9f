// What sampling costs the program, in time and in memory.
#include "report/analysis/health.h"
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {
namespace {

constexpr int kTries = 5;

/// Runs the commands by turns. Noise only adds, so of each command the run with the least first number is kept.
std::vector<Numbers> best_of(const std::vector<Arguments>& commands) {
  std::vector<Numbers> best(commands.size());
  for (int round = 0; round < kTries; ++round) {
    for (std::size_t i = 0; i < commands.size(); ++i) {
      const Numbers numbers = numbers_from(commands[i]);
      best[i] = round == 0 ? numbers : std::min(best[i], numbers);
    }
  }
  return best;
}

double samples_in(const Recording& recording) {
  return static_cast<double>(report::assess(recording.read(), 0).total.samples);
}

/// Resident bytes with that many threads: without a profiler, under stacktap and under gperftools.
Numbers resident_memory(std::size_t threads) {
  const Arguments probe{test::target("bench_memory"), std::to_string(threads)};
  const Recording recording;
  Numbers bytes;
  for (const Arguments& profiler : {Arguments{}, recording.run(), under_gperftools()}) {
    bytes.push_back(numbers_from(profiler + probe).at(0));
  }
  require(recording.read().run.threads.size() >= threads, "not every thread was sampled");
  return bytes;
}

}  // namespace

void walk_section() {
  const Numbers time = best_of({{test::target("bench_walk")}}).front();
  print({"Walk plus intern", time.at(0), "ns", {"unw_backtrace", time.at(1)}, times_peer(2)});
}

void sample_section() {
  const std::string probe = test::target("bench_signals");
  const Recording recording;
  // A real-time signal keeps perf events away, which would make the agent pass over most of the timer's signals.
  const auto best =
      best_of({recording.run({"--signal", "40"}) + Arguments{probe}, under_gperftools() + Arguments{probe, "sigprof"}});
  require(samples_in(recording) >= best[0].at(2), "not every signal became a sample");
  print({"Whole sample", best[0].at(0), "ns", {"empty handler", best[0].at(1)}, times_peer(1.6)});
  print({"Whole sample", best[0].at(0), "ns", {"gperftools", best[1].at(0)}});
}

void interrupt_section() {
  const Arguments probe{test::target("bench_gaps")};
  const Recording usual;
  const Recording fast;
  const std::string period = "100000";
  const auto lost =
      best_of({probe, usual.run() + probe, under_gperftools() + probe, under_perf("perf.data") + probe,
               fast.run({"-i", period}) + probe, probe + Arguments{period}, under_perf("perf.data", period) + probe});
  const auto added = [&](std::size_t command) { return lost.at(command).at(0) - lost[0].at(0); };

  const char* name = "CPU that a busy thread loses at 250 Hz";
  print({name, 100 * added(1), "%", {"gperftools", 100 * added(2)}});
  print({name, 100 * added(1), "%", {"perf", 100 * added(3)}});

  name = "Whole sample with its interrupt, at 10 kHz";
  const double ours = 1e6 * added(4) / report::assess(fast.read(), 0).rate.value_or(0);
  const double microseconds = std::stod(period) / 1000;
  print({name, ours, "us", {"empty handler", added(5) * microseconds}, times_peer(1.6)});
  print({name, ours, "us", {"perf", added(6) * microseconds}});
}

void memory_section() {
  constexpr std::size_t kMore = 100;
  const Numbers one = resident_memory(1);
  const Numbers many = resident_memory(1 + kMore);
  const auto at_first = [&](std::size_t profiler) { return (one[profiler] - one[0]) / kMegabyte; };
  const auto a_thread = [&](std::size_t profiler) {
    return (many[profiler] - many[0] - (one[profiler] - one[0])) / kMore / kKilobyte;
  };
  print({"Resident memory added", at_first(1), "MB", {"gperftools", at_first(2)}, at_most(8)});
  print({"Resident memory added for each thread", a_thread(1), "KB", {"gperftools", a_thread(2)}, at_most(32)});

  const Recording recording;
  const double full =
      numbers_from(recording.run({"-i", "100us"}) + Arguments{test::target("bench_memory"), "1", "wander"}).at(0);
  require(report::assess(recording.read(), 0).lost > 0, "the stack table did not fill");
  print({"Resident memory added with a full stack table", (full - one[0]) / kMegabyte, "MB", {}, at_most(8)});
}

}  // namespace stacktap::bench

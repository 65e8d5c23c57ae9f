// What sampling costs the program, in time and in memory.
#include <cmath>
#include <numeric>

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

/// For a cost that changes in the course of a run. Each command prints a number for each stretch of it. They run by
/// turns, the least of each stretch is kept, and the mean of those is returned.
Numbers mean_of_best_stretches(const std::vector<Arguments>& commands) {
  std::vector<Numbers> best(commands.size());
  for (int round = 0; round < kTries; ++round) {
    for (std::size_t i = 0; i < commands.size(); ++i) {
      const Numbers numbers = numbers_from(commands[i]);
      best[i].resize(numbers.size(), HUGE_VAL);
      for (std::size_t at = 0; at < numbers.size(); ++at) best[i][at] = std::min(best[i][at], numbers[at]);
    }
  }
  Numbers means;
  for (const Numbers& least : best) means.push_back(std::reduce(least.begin(), least.end()) / double(least.size()));
  return means;
}

double samples_in(const Recording& recording) {
  return static_cast<double>(report::assess(recording.read(), 0).total.samples);
}

struct Residence {
  Numbers bytes;  ///< Without a profiler, under stacktap and under gperftools.
  double sampled_threads;
};

Residence resident_memory(std::size_t threads) {
  const Arguments probe{test::target("bench_memory"), std::to_string(threads)};
  const Recording recording;
  Numbers bytes;
  for (const Arguments& profiler : {Arguments{}, recording.run(), under_gperftools()}) {
    bytes.push_back(numbers_from(profiler + probe).at(0));
  }
  return {bytes, static_cast<double>(recording.read().run.threads.size())};
}

}  // namespace

void walk_section() {
  const Numbers time = best_of({{test::target("bench_walk")}}).front();
  print({"Walk plus intern", time.at(0), "ns", {"unw_backtrace", time.at(1)}, times_peer(1)});
  const Numbers varied = best_of({{test::target("bench_walk"), "varied"}}).front();
  print({"the same over 10,000 stacks", varied.at(0), "ns", {"unw_backtrace", varied.at(1)}, times_peer(1.5)});
  const Numbers fresh = best_of({{test::target("bench_walk"), "new"}}).front();
  print({"the same if each stack is new to the table", fresh.at(0), "ns", {"unw_backtrace", fresh.at(1)}});
}

void sharing_section() {
  const auto compare = [](const std::string& name, const std::string& how, Target target) {
    Numbers alone;
    Numbers together;
    for (int round = 0; round < kTries; ++round) {
      const Numbers times = numbers_from({test::target("bench_walk"), how});
      alone.push_back(times.at(0));
      together.push_back(times.at(1));
    }
    print({name, median(together), "ns", {"alone", median(alone)}, target});
  };
  compare("A sample beside a thread on the same stack", "threads", times_peer(1.2));
  compare("beside a process", "processes", times_peer(1.2));
  compare("beside a process that shares nothing", "apart", {});
}

void sample_section() {
  const std::string probe = test::target("bench_signals");
  const Recording recording;
  // A real-time signal keeps perf events away, which would make the agent pass over most of the timer's signals.
  const auto best =
      best_of({recording.run({"--signal", "40"}) + Arguments{probe}, under_gperftools() + Arguments{probe, "sigprof"}});
  require(samples_in(recording) >= best[0].at(2), "not every signal became a sample");
  print({"Whole sample", best[0].at(0), "ns", {"empty handler", best[0].at(1)}, times_peer(1.15)});
  print({"Whole sample", best[0].at(0), "ns", {"gperftools", best[1].at(0)}});
  print({"250 whole samples a second, of a CPU", best[0].at(0) * 250 / 1e7, "%", {}, at_most(0.3)});
}

void java_section() {
  const test::Scratch classes;
  output_of(test::run({"javac", "-d", classes.path(), STACKTAP_SOURCE_DIR "/tests/bench/probes/Deep.java"}));
  const auto compare = [&](const std::string& name, const Arguments& flags) {
    const Recording recording;
    const Numbers best = best_of({recording.run({"--signal", "40"}) + Arguments{"java", "-XX:CompileCommand=quiet"} +
                                  flags + Arguments{"-cp", classes.path(), "Deep", test::target("libbench_java.so")}})
                             .front();
    require(samples_in(recording) >= best.at(2), "not every signal became a sample");
    require(report::assess(recording.read(), 0).rooted_share > 0.99, "the stacks are not whole");
    print({name, best.at(0), "ns", {"empty handler", best.at(1)}, times_peer(2.5)});
  };
  compare("Whole sample at 40 compiled Java frames",
          {"-Xcomp", "-XX:-Inline", "-XX:CompileCommand=compileonly,Deep::*"});
  compare("at 40 interpreted ones", {"-Xint"});
}

void interrupt_section() {
  const Arguments probe{test::target("bench_gaps")};
  const Recording usual;
  const Recording fast;
  const std::string period = "100000";
  const auto lost = best_of({probe, usual.run() + probe, under_gperftools() + probe, under_perf("perf.data") + probe,
                             fast.run({"-i", period}) + probe, probe + Arguments{period},
                             under_perf("perf.data", period) + probe, usual.run({"--signal", "40"}) + probe});
  const auto added = [&](std::size_t command) { return lost.at(command).at(0) - lost[0].at(0); };

  const Arguments longer = probe + Arguments{"long"};
  const Numbers lasting = mean_of_best_stretches(
      {longer, usual.run() + longer, under_perf("perf.data") + longer, usual.run() + probe + Arguments{"periodic"}});
  const auto percent = [&](std::size_t command) { return 100 * (lasting.at(command) - lasting[0]); };
  print({"CPU that a busy thread loses at 250 Hz, over 10 s", percent(1), "%", {"perf", percent(2)}, times_peer(0.9)});
  print({"the same in a loop with a steady period", percent(3), "%", {"perf", percent(2)}});

  const char* name = "the same in a thread's first second";
  print({name, 100 * added(1), "%", {"gperftools", 100 * added(2)}});
  print({name, 100 * added(1), "%", {"perf", 100 * added(3)}});
  print({"the same with timers alone", 100 * added(7), "%", {"perf", 100 * added(3)}});

  name = "Whole sample with its interrupt, at 10 kHz";
  const double ours = 1e6 * added(4) / report::assess(fast.read(), 0).rate.value_or(0);
  const double microseconds = std::stod(period) / 1000;
  print({name, ours, "us", {"empty handler", added(5) * microseconds}, times_peer(1.15)});
  print({name, ours, "us", {"perf", added(6) * microseconds}});
}

void memory_section() {
  constexpr std::size_t kMore = 10'000;
  const Numbers one = resident_memory(1).bytes;
  const Residence many = resident_memory(1 + kMore);
  const auto at_first = [&](std::size_t profiler) { return (one[profiler] - one[0]) / kMegabyte; };
  const auto more = [&](std::size_t profiler) {
    return (many.bytes[profiler] - many.bytes[0] - (one[profiler] - one[0])) / kKilobyte;
  };
  print({"Resident memory added", at_first(1), "MB", {"gperftools", at_first(2)}, at_most(4)});
  // A thread that no tick met has touched less memory, so it must not lower the mean.
  print({"and for each of 10,000 threads",
         more(1) / many.sampled_threads,
         "KB",
         {"gperftools", more(2) / kMore},
         at_most(16)});
}

void table_section() {
  const Recording recording;
  const double alone = numbers_from({test::target("bench_memory"), "1"}).at(0);
  const Numbers seen = numbers_in(
      output_of_long(recording.run({"-i", "100us"}) + Arguments{test::target("bench_memory"), "1", "wander"}));
  const report::Profile profile = recording.read();
  std::vector<bool> is_sampled(profile.run.stacks.size());
  for (const report::Total& total : profile.run.totals) is_sampled.at(total.stack) = total.samples != 0;
  print({"Distinct stacks of 80 frames in one profile",
         static_cast<double>(std::ranges::count(is_sampled, true)),
         "",
         {},
         at_least(1e6)});
  print({"Samples that lost frames", static_cast<double>(report::assess(profile, 0).lost), "", {}, at_most(0)});
  print({"Resident memory added meanwhile, at the peak", (seen.at(1) - alone) / kMegabyte, "MB", {}, at_most(8)});
  print({"The recorder's, at the peak", seen.at(2) / kMegabyte, "MB"});
}

void size_section() {
  Numbers bytes;
  Numbers samples;
  for (const char* seconds : {"2", "10"}) {
    const Recording recording;
    output_of(test::run(recording.run() + Arguments{test::target("eventful"), "steady", seconds}));
    bytes.push_back(static_cast<double>(std::filesystem::file_size(recording.file())));
    samples.push_back(samples_in(recording));
  }
  print(
      {"A further sample in a recording", (bytes[1] - bytes[0]) / (samples[1] - samples[0]), "bytes", {}, at_most(6)});
}

}  // namespace stacktap::bench

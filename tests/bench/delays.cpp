// How long attaching, launching and forking hold a program up.
#include <csignal>

#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {
namespace {

constexpr int kRounds = 31;
constexpr double kMillisecond = 1e6;

struct Attach {
  double time_lost;  ///< By the spinning thread.
  double threads_stopped;
  double time_to_first_sample;
};

void await_ready(const test::Process& target) {
  require(test::eventually([&] { return test::read_file("/proc/" + target.id() + "/comm") == "ready\n"; }),
          "the probe did not start: " + target.err());
}

/// Of an attach to `target`, and the nanoseconds from the command to the start of the profile.
std::pair<report::Run, double> profile_of(const test::Process& target, const char* seconds,
                                          const test::Launch& launch) {
  const Recording recording;
  const std::chrono::nanoseconds start = std::chrono::system_clock::now().time_since_epoch();
  output_of(test::stacktap({"-d", seconds, "-f", recording.file(), target.id()}, launch));
  kill(target.pid(), SIGTERM);
  const report::Run run = recording.read().run;
  require(!run.timeline.empty(), "an attach gave no sample");
  return {run, static_cast<double>(run.start_time - start.count())};
}

Attach attach_to_new_process(int sleeping_threads) {
  const test::Launch launch{.user = test::User::unprivileged};
  test::Process target({test::target("bench_stops"), std::to_string(sleeping_threads)}, launch);
  await_ready(target);
  const auto [run, started] = profile_of(target, "0.2", launch);
  const Numbers seen = numbers_in(output_of(target.wait()));
  require(seen.at(1) > 0, "the probe saw no stop");
  return {seen.at(0) / kMillisecond, seen.at(1), (started + static_cast<double>(run.timeline[0].time)) / kMillisecond};
}

/// Milliseconds from a launch.
struct Launches {
  Arguments command;
  Numbers to_main;
  Numbers to_end;

  void run_once() {
    const Numbers times = numbers_from(command);
    to_main.push_back((times.at(0) - times.at(1)) / kMillisecond);
    to_end.push_back((times.at(2) - times.at(1)) / kMillisecond);
  }
};

}  // namespace

void attach_section() {
  Numbers lost;
  Numbers first_sample;
  double stopped = 0;
  for (int round = 0; round < kRounds; ++round) {
    const Attach attach = attach_to_new_process(0);
    lost.push_back(attach.time_lost);
    first_sample.push_back(attach.time_to_first_sample);
    if (round % 3 == 0) stopped = std::max(stopped, attach_to_new_process(7).threads_stopped);
  }
  print({"Attach: time that the borrowed thread loses", median(lost), "ms", {}, at_most(1)});
  print({"Attach: most threads stopped, of 8", stopped, "", {}, at_most(1)});
  print({"Attach: from the command to the first sample", median(first_sample), "ms", {}, at_most(50)});
}

void start_section() {
  const Arguments probe{test::target("bench_start")};
  const Arguments settings{"env", "LD_PRELOAD=" + test::agent(), "STACKTAP=file=profile.stacktap"};
  const Arguments run{test::helper(), "run", "--"};
  Launches plain{probe + probe};
  Launches child{run + probe + probe};
  Launches command{probe + run + probe};
  Launches through_env{probe + Arguments{"env"} + probe};
  Launches preloaded{probe + settings + probe};
  Launches gperftools{probe + under_gperftools() + probe};
  for (int round = 0; round < 3 * kRounds; ++round) {
    for (Launches* launches : {&plain, &child, &command, &through_env, &preloaded, &gperftools}) launches->run_once();
  }

  const auto later = [](const Launches& with, const Launches& without) {
    return median(with.to_main) - median(without.to_main);
  };
  const Peer peer{"gperftools", later(gperftools, through_env)};
  print({"Later in `main`: a child under `run`", later(child, plain), "ms", peer, at_most(1)});
  print({"Later in `main`: under `STACKTAP=`", later(preloaded, through_env), "ms", peer, at_most(1)});
  print({"Later in `main`: the command of `run`", later(command, plain), "ms", peer, at_most(2)});
  print({"All that `run` adds to an empty program",
         median(command.to_end) - median(plain.to_end),
         "ms",
         {"gperftools", median(gperftools.to_end) - median(through_env.to_end)}});
}

void fork_section() {
  constexpr int kRuns = 9;
  const Arguments probe{test::target("bench_forks")};
  Numbers ours;
  Numbers theirs;
  for (int round = 0; round < kRuns; ++round) {
    const double plain = numbers_from(probe).at(0);
    const Recording recording;
    ours.push_back((numbers_from(recording.run() + probe).at(0) - plain) / kMillisecond);
    theirs.push_back((numbers_from(under_gperftools() + probe).at(0) - plain) / kMillisecond);
  }
  print({"Added to a `fork`, the child's exit and the wait",
         median(ours),
         "ms",
         {"gperftools", median(theirs)},
         at_most(0.15)});
}

void idle_crowd_section() {
  constexpr int kRuns = 3;
  const test::Launch launch{.user = test::User::unprivileged};
  Numbers first_sample;
  for (int round = 0; round < kRuns; ++round) {
    // The busy thread is the newest, and so the last to get a timer.
    const test::Process target({test::target("bench_crowd"), "1", "10000"}, launch);
    await_ready(target);
    const auto [run, started] = profile_of(target, "0.1", launch);
    first_sample.push_back((started + static_cast<double>(run.timeline[0].time)) / kMillisecond);
  }
  print({"Attach beside 10,000 idle threads: from the command to the first sample",
         median(first_sample),
         "ms",
         {},
         at_most(500)});
}

void busy_crowd_section() {
  const test::Launch launch{.user = test::User::unprivileged};
  const test::Process target({"taskset", "-c", "0,1", test::target("bench_crowd"), "1000", "0"}, launch);
  await_ready(target);
  const report::Run run = profile_of(target, "3", launch).first;
  double sampled = 0;
  double all = 0;
  for (const report::Total& total : run.totals) {
    all += static_cast<double>(total.weight);
    if (total.samples != 0) sampled += static_cast<double>(total.weight);
  }
  print({"Attach to 1,000 busy threads on two cores: their CPU time in samples",
         100 * sampled / all,
         "%",
         {},
         at_least(95)});
}

}  // namespace stacktap::bench

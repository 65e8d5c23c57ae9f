// What the hooks and the events other than `cpu` cost.
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {
namespace {

/// A round of the probe's loop with and without `options`, taking turns.
void compare_loop(const std::string& name, const std::string& loop, const Arguments& options, double most) {
  constexpr int kTurns = 7;
  const Arguments probe{test::target("bench_events"), loop};
  Numbers profiled;
  Numbers plain;
  for (int turn = 0; turn < kTurns; ++turn) {
    plain.push_back(numbers_from(probe).at(0));
    profiled.push_back(numbers_from(Recording().run(options) + probe).at(0));
  }
  print({name, median(profiled), "ns", {"unprofiled", median(plain)}, times_peer(most)});
}

}  // namespace

void thread_section() { compare_loop("creating and joining a thread", "thread", {}, 1.3); }

void labels_section() {
  print({"switching a thread's labels", numbers_from({test::target("bench_labels")}).at(0), "ns"});
}

void idle_section() {
  const test::Process program({"env", "LD_PRELOAD=" + test::agent(), "sleep", "60"});
  const auto turns_on_cpu = [&] {
    Numbers turns;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/" + program.id() + "/task")) {
      turns.push_back(numbers_in(test::read_file(thread.path() / "schedstat")).at(2));
    }
    require(turns.size() == 2, "the agent's thread is missing");
    return turns[0] + turns[1];
  };
  sleep(1);
  const double before = turns_on_cpu();
  sleep(5);
  print({"wake-ups of an idle preloaded agent in 5 s", turns_on_cpu() - before, "", {}, at_most(0)});
}

void alloc_section() {
  compare_loop("malloc and free of 64 bytes, -e alloc", "malloc", {"-e", "alloc"}, 1.25);
  compare_loop("the same with --live", "malloc", {"-e", "alloc", "--live"}, 1.3);
}

void lock_section() {
  compare_loop("uncontended lock and unlock, -e lock", "uncontended", {"-e", "lock"}, 1.25);
  compare_loop("a turn of four threads on one brief mutex", "contended", {"-e", "lock"}, 1 / 0.9);
}

void wall_section() {
  constexpr double kSeconds = 5;
  const Numbers cpu = numbers_from(Recording().run({"-e", "wall"}) +
                                   Arguments{test::target("bench_events"), "idle", "1000", std::to_string(kSeconds)});
  print({"CPU of 1,000 idle threads in 5 s, -e wall", cpu.at(0) / 1e6, "ms", {}, at_most(0.1)});
  print({"the recorder meanwhile, of a core", cpu.at(1) / 1e9 / kSeconds * 100, "%", {}, at_most(5)});
  print({"the recorder in the next 5 s", cpu.at(3) / 1e9 / kSeconds * 100, "%", {}, at_most(5)});
}

}  // namespace stacktap::bench

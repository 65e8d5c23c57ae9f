// `stacks` beside gdb, and whether it cries deadlock.
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {
namespace {

/// The median of some runs, each of which must print `expected`.
double seconds_to_print(const Arguments& command, const std::string& expected) {
  constexpr int kRounds = 5;
  Numbers times;
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    const std::string text = output_of(test::run(command));
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    require(text.find(expected) != std::string::npos, command.front() + " did not print " + expected);
  }
  return median(times);
}

}  // namespace

void stacks_section() {
  const test::Process program({test::target("stuck"), "pool", "1000"});
  program.wait_for_output("ready");
  const Arguments stacks{test::helper(), "stacks", program.id()};
  const std::string whole_pool = "1,000 threads (pool)";
  require(test::eventually([&] { return test::run(stacks).out.find(whole_pool) != std::string::npos; }),
          "the pool did not fall asleep");
  const double own = seconds_to_print(stacks, whole_pool);
  const double peer =
      seconds_to_print({"gdb", "-batch", "-ex", "thread apply all bt", "-p", program.id()}, "waits_for_work");
  print({"stacks of 1,000 threads", own, "s", {}, at_most(0.5)});
  print({"the same, beside gdb", own, "s", {"gdb", peer}, times_peer(0.2)});
}

void false_deadlocks_section() {
  constexpr int kLooks = 1000;
  const test::Process program({test::target("stuck"), "busy"});
  program.wait_for_output("ready");
  double alarms = 0;
  for (int look = 0; look < kLooks; ++look)
    alarms += output_of(test::stacktap({"stacks", program.id()})).find("Deadlock") != std::string::npos ? 1 : 0;
  print({"deadlocks reported in 1,000 runs of stacks on a busy program", alarms, "", {}, at_most(0)});
}

}  // namespace stacktap::bench

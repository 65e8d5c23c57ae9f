// Processes with many threads.
#include <sched.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "tests/attach/subject.h"

namespace stacktap::test {
namespace {

/// On one CPU, so that it is a crowd on any machine.
class Crowd {
 public:
  Crowd(int busy, int idle)
      : process_({"taskset", "-c", std::to_string(sched_getcpu()), target("bench_crowd"), std::to_string(busy),
                  std::to_string(idle)},
                 kLaunch) {
    REQUIRE(eventually([&] { return proc_file(process_.pid(), "comm") == "ready\n"; }));
  }

  [[nodiscard]] pid_t pid() const { return process_.pid(); }
  [[nodiscard]] Arguments command(const Arguments& arguments) const {
    return Arguments{helper()} + arguments + Arguments{process_.id()};
  }
  [[nodiscard]] int timers() const {
    const std::string list = proc_file(pid(), "timers");
    int count = 0;
    for (auto found = list.find("notify:"); found != std::string::npos; found = list.find("notify:", found + 1))
      ++count;
    return count;
  }

  static inline const Launch kLaunch{.user = User::unprivileged};

 private:
  Process process_;
};

TEST_CASE("the CPU time of threads that each get only a few turns is in their samples") {
  const Crowd crowd(48, 0);
  for (const char* attach : {"first", "second"}) {
    const Outcome outcome = run(crowd.command({"-d", "0.3", "-o", "json"}), Crowd::kLaunch);
    INFO(attach << " attach: " << outcome.err);
    REQUIRE(outcome.status == 0);
    CHECK(JsonReport(outcome.out).share("spin_in_crowd") > 0.9);
    CHECK(eventually([&] { return crowd.timers() == 0; }));
  }
}

TEST_CASE("a signal to stacktap ends the profile of a crowd") {
  const int signal = GENERATE(SIGINT, SIGKILL);
  const Crowd crowd(24, 0);
  Process collect(crowd.command({"-d", "600", "-o", "json"}), Crowd::kLaunch);
  REQUIRE(eventually([&] { return crowd.timers() >= 24; }));
  kill(collect.pid(), signal);
  const Outcome outcome = collect.wait();
  CHECK(outcome.status == (signal == SIGINT ? 0 : 128 + SIGKILL));
  if (signal == SIGINT) CHECK(JsonReport(outcome.out).event == "cpu");
  CHECK(eventually([&] { return crowd.timers() == 0; }));
}

TEST_CASE("more threads than one request holds all have timers when start returns") {
  const Crowd crowd(0, 4200);
  REQUIRE(run(crowd.command({"start"}), Crowd::kLaunch).status == 0);
  CHECK(crowd.timers() >= 4200);
  CHECK(run(crowd.command({"stop"}), Crowd::kLaunch).status == 0);
}

}  // namespace
}  // namespace stacktap::test

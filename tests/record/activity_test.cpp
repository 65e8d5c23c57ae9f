// The kernel's counters, from files that the test writes.
#include <catch2/catch.hpp>
#include <fstream>

#include "record/sources/activity/cgroup_counters.h"
#include "record/sources/activity/task_counters.h"
#include "record/sources/activity/usage_log.h"
#include "record/system/procfs.h"
#include "tests/support/process.h"

namespace stacktap::test {
namespace {

using report::Metric;

TEST_CASE("throttling counts wherever above the process the limit is set") {
  const Scratch root;
  std::filesystem::create_directories(root / "pod/app");
  const bool is_v2 = GENERATE(true, false);
  const auto write = [&](const std::string& file, int periods, int microseconds) {
    std::ofstream(root / file) << "nr_periods 900\nnr_throttled " << periods
                               << (is_v2 ? "\nthrottled_usec " : "\nthrottled_time ")
                               << microseconds * (is_v2 ? 1 : 1000);
  };
  write("pod/cpu.stat", 5, 100);
  write("pod/app/cpu.stat", 0, 0);
  CgroupCounters counters;
  counters.follow(is_v2 ? "0::/pod/app\n" : "2:memory:/other\n1:cpu,cpuacct:/pod/app\n",
                  "30 20 0:25 / " + root.path().string() +
                      (is_v2 ? " rw - cgroup2 none rw\n" : " rw - cgroup none rw,cpu,cpuacct\n"));
  CHECK(counters.known().test(bit_of(Metric::throttled_time)));
  CHECK_FALSE(counters.known().test(bit_of(Metric::oom_kills)));
  CHECK(counters.read().empty());

  write("pod/cpu.stat", 8, 400);
  write("pod/app/cpu.stat", 1, 50);
  const report::Counts counts = counters.read();
  CHECK(counts[Metric::throttles] == 3);
  CHECK(counts[Metric::throttled_time] == 300'000);
  CHECK(counters.read().empty());
}

TEST_CASE("a thread's time is split into user and system, and the agent's thread is told apart") {
  const std::string name = GENERATE("a) R (b", protocol::kServiceThreadName);
  const auto counters = parse_thread_counters({.schedstat = "5000 600 7\n",
                                               .stat = "9 (" + name + ") S 1 1 1 0 -1 0 11 0 2 0 30 12 0 0 20",
                                               .status = "Name:\tx\nPid:\t9\nvoluntary_ctxt_switches:\t4\n"},
                                              false)
                            .value_or(TaskCounters());
  CHECK(counters.name == name);
  CHECK(counters.counts[Metric::user_time] == 30 * proc::tick());
  CHECK(counters.counts[Metric::system_time] == 12 * proc::tick());
  CHECK(counters.counts[Metric::queued] == 600);
  CHECK(counters.counts[Metric::agent_time] == (name == protocol::kServiceThreadName ? 5000 : 0));
  CHECK_FALSE(counters.known.test(bit_of(Metric::io_wait)));
}

TEST_CASE("a full log of usages stays small, and its sums exact") {
  UsageLog log(64);
  const std::uint32_t process = log.new_id();
  log.process(process).pid = 1;
  report::Counts one;
  one[Metric::cpu] = 3;
  for (std::uint64_t time = 0; time < 1000; ++time)
    log.add({process, 1, "worker"}, {time * 10, time * 10 + 10, report::Subject::thread, log.new_id(), one});
  const auto cpu_between = [&](std::uint64_t from, std::uint64_t to) {
    const report::Activity activity = log.between(from, to);
    CHECK(activity.usages.size() <= 64);
    std::uint64_t sum = 0;
    for (const report::Usage& usage : activity.usages) sum += usage.counts[Metric::cpu];
    return sum;
  };
  const std::uint64_t first = cpu_between(0, 4321);
  log.forget_before(4321);
  CHECK(first + cpu_between(4321, 10'000) == 3000);
}

}  // namespace
}  // namespace stacktap::test

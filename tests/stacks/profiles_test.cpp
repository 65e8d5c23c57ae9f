// What profiles say of deadlocks, of waits that no hook sees, and of holders that sleep.
#include <csignal>

#include "tests/events/measured.h"
#include "tests/stacks/stuck.h"

namespace stacktap::test {
namespace {

/// Empty if there is none.
std::string deadlock_finding(const std::string& report) {
  const Json findings = Json::parse(report).at("findings");
  return !findings.empty() && findings[0].at("kind") == "deadlock" ? findings[0].at("text") : "";
}

TEST_CASE("a profile of a deadlocked process says so, under any event") {
  const std::string event = GENERATE("cpu", "wall", "lock", "alloc");
  CHECK_THAT(
      deadlock_finding(Stuck({"stuck", "two"}).ask({"-e", event, "-d", "0.1", "-o", "json"})),
      Contains("(t0) in take_both (stuck.cpp:") && Contains("mutex second_lock") && Contains("mutex first_lock"));
}

TEST_CASE("a deadlock is in the recording of a program that was killed") {
  const Scratch scratch;
  const std::string file = scratch / "killed.stacktap";
  Process profile({helper(), "run", "-f", file, "--", target("stuck"), "mixed"});
  profile.wait_for_output("ready");
  const pid_t program = proc::children_of(profile.pid()).at(0);
  REQUIRE(eventually([&] {
    const Outcome dump = stacktap({"dump", "-o", "json", std::to_string(program)});
    return dump.status == 0 && !deadlock_finding(dump.out).empty();
  }));
  kill(program, SIGKILL);
  profile.wait();
  CHECK_THAT(deadlock_finding(stacktap({"report", "-o", "json", file}).out), Contains("a cycle of 3 threads"));
}

TEST_CASE("waits that began before the attach are counted, with and without the agent") {
  const std::string program = GENERATE("stuck", "stuck_static");
  const Arguments way = program == "stuck" || may_count("user") ? Arguments() : Arguments{"--outside=stops"};
  const std::string text = Stuck({program, "crowd", "3"}).ask(Arguments{"-e", "lock", "-d", "0.5", "-o", "json"} + way);
  const Json report = Json::parse(text);
  INFO(text);
  CHECK(deadlock_finding(text).empty());
  CHECK(report.at("samples") == 1);
  // The time that attaching takes is not measured.
  CHECK(report.at("total") > 0.25e9);
  CHECK(report.at("total") <= report.at("duration"));
  REQUIRE(report.at("locks").size() == 1);
  CHECK(report.at("locks")[0].at("lock_kind") == "mutex");
  if (program == "stuck") CHECK(report.at("locks")[0].at("lock") == "first_lock");
}

TEST_CASE("waits for a bare futex add up to what the program timed, and idling on one is left out") {
  const Measured run({target("stuck"), "bare", "8"}, {{"event=lock"}});
  const JsonReport report = run.json();
  CHECK(report.total / 1e9 == within(0.25, run.truth.at("wants_bare_lock")));
  CHECK(report.share("wants_bare_lock") > 0.95);
  CHECK_THAT(run.report({}).out, Contains("bare_lock (futex)") && Contains("sampled from outside"));
  CHECK(report.share("[jit]") == 0);  // On aarch64, the caller of `syscall` is not found here.
}

TEST_CASE("a thread that sleeps with a lock that another wants is not idle") {
  const std::string text =
      Stuck({"stuck", "holders"}).ask({"-e", "wall", "--hide-idle", "-d", "0.5", "-t", "-o", "collapsed,breakdown"});
  CHECK_THAT(text, Contains("[holder") && Contains("[waiter") && !Contains("[idler"));
  CHECK_THAT(text, Contains("sleeping in clock_nanosleep, holding a wanted lock"));
}

}  // namespace
}  // namespace stacktap::test

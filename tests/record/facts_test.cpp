// What a recording holds beside its samples, on real programs.
#include <csignal>

#include "report/model/labels.h"
#include "report/report.h"
#include "tests/production/common.h"

namespace stacktap::test {
namespace {

using report::Metric;

struct Recorded {
  Recorded(const Arguments& options, const Arguments& command) {
    const Desk desk;
    output =
        run(Arguments{helper(), "run", "-f", "out.stacktap"} + options + Arguments{"--"} + command, desk.launch()).out;
    profile = report::decode_recording(read_file(desk / "out.stacktap"));
  }

  [[nodiscard]] double seconds(Metric metric) const {
    double sum = 0;
    for (const report::Usage& usage : profile.run.activity.usages) sum += static_cast<double>(usage.counts[metric]);
    return sum / 1e9;
  }

  [[nodiscard]] std::string names_in(report::Index stack) const {
    std::string names;
    for (; stack != report::kNone; stack = profile.run.stacks[stack].parent)
      names += profile.functions[profile.locations[profile.run.stacks[stack].location].functions.back()].name + ' ';
    return names;
  }

  std::string output;
  report::Profile profile;
};

TEST_CASE("a program that only sleeps is recorded with where it waits") {
  const Recorded idle({}, {target("recorded"), "naps", "1"});
  const report::Run& run = idle.profile.run;
  REQUIRE_FALSE(run.waits.empty());
  const report::Total wait = std::ranges::max(run.waits, {}, &report::Total::samples);
  CHECK_THAT(idle.names_in(wait.stack), Contains(" naps ") && Contains(" main "));
  CHECK(label_of(run, wait.labels, report::kCallLabel) == "clock_nanosleep");
  CHECK(run.target_user.has_value());
}

TEST_CASE("a sleep that an attach has interrupted keeps its name") {
  const Desk desk;
  const Process sleeper({target("recorded"), "naps", "600"}, desk.launch());
  sleeper.wait_for_output("ready");
  REQUIRE(eventually([&] { return read_file("/proc/" + sleeper.id() + "/stat").find(") S ") != std::string::npos; }));
  CHECK_THAT(desk.output_of({helper(), "-d", "0.5", sleeper.id()}), Contains("naps") && !Contains("restart_syscall"));
}

TEST_CASE("user and system time are the kernel's, and kernel time has its system call") {
  const Recorded reader({}, {target("recorded"), "reads_zeroes", "0.45"});
  // The kernel splits CPU time by its ticks, and apart for a thread and for its process. On a crowded machine the two
  // differ: the thread's, which is read often, stays near the truth.
  for (const auto& [metric, name, truth] :
       {std::tuple(Metric::system_time, "system", 0.45), {Metric::user_time, "user", 0.15}}) {
    const double of_process = told(reader.output, name);
    CHECK(reader.seconds(metric) > std::min(of_process, truth) - 0.04);
    CHECK(reader.seconds(metric) < std::max(of_process, truth) + 0.04);
  }
  const report::Run& run = reader.profile.run;
  double in_read = 0;
  for (const report::Total& total : run.totals)
    in_read += label_of(run, total.labels, report::kCallLabel) == "read" ? static_cast<double>(total.weight) / 1e9 : 0;
  CHECK(in_read == Approx(0.45).margin(0.12));
}

TEST_CASE("a static program under run lasts at least as long as it ran") {
  const Recorded fixed({}, {target("recorded_static"), "computes", "0.3"});
  CHECK(fixed.profile.run.duration >= 300'000'000);
  CHECK(fixed.seconds(Metric::cpu) == Approx(0.3).margin(0.11));
  CHECK(fixed.profile.run.activity.processes.at(0).status == 0);
}

TEST_CASE("the wait of a program that is killed is in its profile") {
  const Desk desk;
  run({helper(), "run", "-e", "lock", "-f", "out.stacktap", "--", "sh", "-c", "$0 killed_in_wait 0.5; sleep 3",
       target("recorded")},
      desk.launch());
  const double waited = desk.report({"out.stacktap"}).functions.at("never_gets_lock").total / 1e9;
  CHECK(waited > 0.3);
  CHECK(waited < 2.5);
}

TEST_CASE("the totals over all periods are exact") {
  const Desk desk;
  desk.output_of({helper(), "run", "-e", "alloc", "-i", "1", "--loop", "100ms", "-f", "%n.stacktap", "--",
                  target("recorded"), "allocates_in_threads", "100000"});
  CHECK(desk.files().size() > 1);
  CHECK(desk.report(desk.files()).functions.at("allocates").total == 6 * 100'000 * 1000);
}

TEST_CASE("several pids make one profile, which goes on until the last has ended") {
  const Desk desk;
  Process first({target("spin"), "600"}, desk.launch());
  const Process second({target("recorded"), "computes", "600"}, desk.launch());
  first.wait_for_output("ready");
  second.wait_for_output("ready");
  desk.output_of({helper(), "start", "-p", first.id() + "," + second.id() + "," + first.id()});
  let_work(first.pid(), 0.1);
  kill(first.pid(), SIGKILL);
  first.wait();
  let_work(second.pid(), 0.1);
  desk.output_of({helper(), "stop", "-f", "out.stacktap", second.id()});

  const report::Run run = report::decode_recording(read_file(desk / "out.stacktap")).run;
  CHECK(run.processes.size() == 2);
  CHECK_THAT(run.command, Contains("spin 600; ") && Contains("computes 600"));
  CHECK(std::ranges::count(run.activity.threads, "stacktap-agent", &report::ThreadLife::name) == 2);
  CHECK(desk.report({"out.stacktap"}).share("spin_heavy") > 0.1);
}

TEST_CASE("a child that outlives the first process is in the file, or in the last period") {
  const Desk desk;
  const std::string settings = GENERATE("file=out.stacktap", "file=%n.stacktap,loop=1s");
  Process parent({"sh", "-c", "$0 0.3; (sleep 1.1; exec $1 computes 0.1) &", target("spin"), target("recorded")},
                 {.environment = {"LD_PRELOAD=" + agent(), "STACKTAP=" + settings}, .directory = desk.path()});
  REQUIRE(parent.wait().status == 0);
  CHECK(eventually([&] { return JsonReport(stacktap({"report", "-o", "json", desk.path()}).out).total > 0.39e9; }));
}

}  // namespace
}  // namespace stacktap::test

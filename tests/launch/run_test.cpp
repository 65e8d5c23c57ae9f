// `stacktap run`.
#include <csignal>

#include "tests/launch/common.h"
#include "tests/launch/terminal.h"

namespace stacktap::test {
namespace {

Arguments shell(const std::string& script) { return {helper(), "run", "--", "sh", "-c", script}; }

/// A run of launch_subject, and the CPU time that it says it used.
struct SubjectRun {
  SubjectRun(const Arguments& options, const Arguments& mode, User user = User::unprivileged) {
    const Outcome outcome = stacktap(
        Arguments{"run", "-f", recording} + options + Arguments{"--", target("launch_subject")} + mode, {.user = user});
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    nanoseconds = std::stod(outcome.out) * 1e9;
  }

  [[nodiscard]] std::string report(const Arguments& options) const {
    return stacktap(Arguments{"report", recording} + options).out;
  }

  Scratch directory;
  std::string recording = directory / "subject.stacktap";
  double nanoseconds = 0;
};

TEST_CASE("run passes on the command's streams, arguments and exit status") {
  const User user = each_user();
  const Outcome outcome = run(
      shell(R"(tr a-z A-Z; printf '<%s>' "$@"; echo complaint >&2; exit 7)") + Arguments{"sh", "-o", "", "[a,b]", "--"},
      {.input = "some input\n", .user = user});
  CHECK(outcome.status == 7);
  CHECK(outcome.out == "SOME INPUT\n<-o><><[a,b]><-->");
  CHECK_THAT(outcome.err, Catch::StartsWith("complaint\n") && Contains("saved sh-"));
  CHECK_THAT(outcome.err, Contains("Profile of sh -c 'tr a-z A-Z; printf"));
}

TEST_CASE("run leaves the command's environment, descriptors and signal state as they were") {
  const Launch launch{.environment = GENERATE(Arguments{}, Arguments{"LD_PRELOAD=libm.so.6", "ASAN_OPTIONS=a=1"},
                                              Arguments{"LD_PRELOAD="}),
                      .directory = "/tmp"};
  const Arguments command =
      GENERATE(Arguments{"env"}, Arguments{"sh", "-c", "env; env"}, Arguments{"ls", "/proc/self/fd"},
               Arguments{"grep", "-E", "^(SigBlk|SigIgn|Threads)", "/proc/self/status"});
  CHECK(stacktap(Arguments{"run", "-f", "/dev/null", "--"} + command, launch).out == run(command, launch).out);
}

TEST_CASE("run passes on signals that are sent to it") {
  const User user = each_user();
  Process process(shell("trap 'echo got USR1' USR1; trap 'exit 9' TERM; echo ready; while :; do sleep 0.01; done"),
                  {.user = user});
  process.wait_for_output("ready");
  kill(process.pid(), SIGUSR1);
  process.wait_for_output("got USR1");
  kill(process.pid(), SIGTERM);
  const Outcome outcome = process.wait();
  CHECK(outcome.status == 9);
  CHECK(outcome.out == "ready\ngot USR1\n");
}

TEST_CASE("run reports on a command that is killed") {
  const Outcome outcome = run(shell(target("spin") + " 0.2; kill -KILL $$"), {.user = each_user()});
  CHECK(outcome.status == 128 + SIGKILL);
  CHECK_THAT(outcome.err, Contains("spin_heavy"));
}

TEST_CASE("Ctrl-C ends the command, and the report fits the terminal") {
  constexpr std::size_t kColumns = 70;
  Terminal terminal(kColumns);
  Process process(terminal.session(shell("echo $$; exec " + target("spin") + " 600")), {.user = each_user()});
  terminal.wait_for("ready\n");
  let_work(std::stoi(terminal.text()), 0.2);
  terminal.type("\x03");
  CHECK(process.wait().status == 128 + SIGINT);

  const std::string report = terminal.text().substr(terminal.text().find("^C") + 2);
  CHECK_THAT(report, Contains("spin_heavy") && Contains("saved"));
  CHECK(lines_of(report).size() <= 40);
  for (const std::string& line : lines_of(report)) {
    INFO(line);
    CHECK(std::ranges::count_if(line, [](char byte) { return (byte & 0xc0) != 0x80; }) <= std::ptrdiff_t{kColumns});
  }
}

TEST_CASE("the recording that run saves opens with the binary gone") {
  const Scratch directory;
  const Launch launch{.directory = directory.path(), .user = each_user()};
  std::filesystem::copy(target("spin"), directory / "program");
  const Outcome outcome = stacktap({"run", "--", "./program", "0.5"}, launch);
  REQUIRE(outcome.status == 0);
  std::filesystem::remove(directory / "program");
  const auto files = files_in(directory);
  REQUIRE(files.size() == 1);
  CHECK_THAT(outcome.err, Contains(std::filesystem::path(files[0]).filename()));

  const JsonReport report(stacktap({"report", "-o", "json", files[0]}, launch).out);
  CHECK(report.share("spin_heavy") > report.share("spin_light"));
  CHECK(report.share("main") > 0.85);
  CHECK(report.functions.at("main").module == "program");
  CHECK(report.rooted_share >= 0.99);
  CHECK(report.lost == 0);
}

TEST_CASE("threads and libraries that come later are profiled, and the time adds up") {
  const SubjectRun subject({}, {"late", target("liblaunch_plugin.so")}, each_user());
  const JsonReport report(subject.report({"-o", "json"}));
  for (const char* third : {"early_work", "late_thread_work", "plugin_work"}) {
    INFO(third);
    CHECK(report.share(third) == Approx(1.0 / 3).margin(0.1));
  }
  CHECK(report.total == Approx(subject.nanoseconds).epsilon(0.05));
  CHECK(report.rooted_share >= 0.99);
  CHECK_THAT(subject.report({"-o", "collapsed", "--modules"}), Contains("liblaunch_plugin.so`plugin_work"));
}

TEST_CASE("a stack of 10000 frames keeps its root and its leaf") {
  const SubjectRun subject({}, {"deep"});
  const std::string stacks = subject.report({"-o", "collapsed"});
  for (const char* part : {";main;descend;descend;", ";descend;[frames omitted];descend;", ";descend;deep_leaf"}) {
    INFO(part);
    CHECK(stacks.find(part) != std::string::npos);
  }
  CHECK(JsonReport(subject.report({"-o", "json"})).rooted_share >= 0.99);
}

TEST_CASE("a full table loses no time, and the report says how to enlarge it") {
  const SubjectRun subject({"-b", "32"}, {"bushy"});
  const JsonReport report(subject.report({"-o", "json"}));
  CHECK(report.share("[table full]") > 0.5);
  CHECK(report.lost > report.samples / 2);
  CHECK(report.total == Approx(subject.nanoseconds).epsilon(0.05));
  CHECK_THAT(subject.report({}), Contains(" -b"));
}

TEST_CASE("a wrong call is refused before anything starts") {
  using Case = std::pair<Arguments, std::string>;
  const auto [options, cause] = GENERATE(
      Case{{"--no-such-option"}, "--no-such-option"}, Case{{"-o", "poem"}, "poem"}, Case{{"-o", "flat=many"}, "flat"},
      Case{{"-o", "json,tree"}, "json"}, Case{{"-f", "out.poem"}, ".poem"},
      Case{{"-f", "/no/such/folder/out.json"}, "/no/such/folder"}, Case{{"-f", "/out.json"}, "Permission denied"},
      Case{{"-e", "luck"}, "luck"}, Case{{"-i", "soon"}, "soon"}, Case{{"-i", "4"}, "nanoseconds"},
      Case{{"-d", "0"}, "duration"}, Case{{"-b", "3"}, "capacity"}, Case{{"--signal", "KILL"}, "KILL"});
  const Scratch directory;
  const Outcome outcome = stacktap(Arguments{"run"} + options + Arguments{"--", "touch", "started"},
                                   {.directory = directory.path(), .user = User::unprivileged});
  CAPTURE(options);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, Contains(cause));
  CHECK(outcome.out.empty());
  CHECK(files_in(directory).empty());
}

TEST_CASE("a missing command or operand is refused") {
  const Arguments arguments = GENERATE(Arguments{}, Arguments{"run"}, Arguments{"run", "--"}, Arguments{"report"},
                                       Arguments{"stop"}, Arguments{"run", "-f", "out.json", "--", "no-such-command"},
                                       Arguments{"run", "--", "/etc/passwd"}, Arguments{"run", "--", "/tmp"});
  const Scratch directory;
  const Outcome outcome = stacktap(arguments, {.directory = directory.path()});
  CAPTURE(arguments);
  CHECK(outcome.status == 2);
  CHECK_FALSE(outcome.err.empty());
  CHECK(files_in(directory).empty());
}

}  // namespace
}  // namespace stacktap::test

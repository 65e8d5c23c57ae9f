// The preloaded agent: started by STACKTAP, or idle and driven over its socket.
#include <csignal>

#include "tests/launch/common.h"
#include "tests/launch/terminal.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

Outcome run_with(const std::string& settings, const Arguments& command, const Scratch& directory,
                 User user = User::unprivileged) {
  return run(
      command,
      {.environment = {"LD_PRELOAD=" + agent(), "STACKTAP=" + settings}, .directory = directory.path(), .user = user});
}

/// A busy program with an idle agent.
struct IdleTarget : Process {
  explicit IdleTarget(User owner)
      : Process({target("spin"), "600"}, {.environment = {"LD_PRELOAD=" + agent()}, .user = owner}), user(owner) {
    wait_for_output("ready");
  }

  /// The output of a command on this program, which must succeed.
  std::string command(const Arguments& arguments) const {
    const Outcome outcome = stacktap(arguments + Arguments{id()}, {.user = user});
    CAPTURE(arguments, outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome.out;
  }

  /// What a profile must give back when it ends: descriptors, timers and the store.
  [[nodiscard]] std::string holdings() const {
    return run({"sh", "-c", R"(cd "/proc/$0" && ls fd && cat timers; grep memfd maps)", id()}).out;
  }

  User user;
};

TEST_CASE("STACKTAP writes the format that the file's extension names, before the program returns") {
  const User user = each_user();
  const std::string extension = GENERATE("json", "collapsed", "txt", "stacktap");
  const Scratch directory;
  const std::string file = directory / ("out." + extension);
  const Outcome outcome =
      run_with("event=cpu,interval=4ms,file=out." + extension, {target("spin"), "0.2"}, directory, user);
  std::string text = read_file(file);
  CHECK(outcome.status == 0);
  CHECK(outcome.out + outcome.err == "ready\n");
  CHECK(files_in(directory) == std::vector{file});

  if (extension == "stacktap") text = stacktap({"report", "-o", "json", file}).out;
  if (extension == "json" || extension == "stacktap") CHECK(JsonReport(text).share("spin_heavy") > 0.4);
  if (extension == "collapsed") CHECK_THAT(text, Contains(";main;spin_heavy"));
  if (extension == "txt") CHECK_THAT(text, Contains("spin_heavy") && Contains("samples"));
}

TEST_CASE("STACKTAP takes a list of views, and reports to stderr without a file") {
  const Scratch directory;
  const Outcome outcome = run_with("output=flat=2,collapsed", {target("spin"), "0.2"}, directory);
  CHECK(outcome.out == "ready\n");
  CHECK_THAT(outcome.err, Contains(" spin_heavy") && Contains(";main;spin_heavy"));
}

TEST_CASE("STACKTAP makes one profile of a program and its children, whatever directory they move to") {
  const Scratch directory;
  const Outcome outcome =
      run_with("file=out.json", {"sh", "-c", "cd /; $0 0.15; $0 0.15; exit 3", target("spin")}, directory);
  CHECK(outcome.status == 3);
  CHECK(JsonReport(read_file(directory / "out.json")).total >= 0.3e9 * 0.95);
}

TEST_CASE("STACKTAP writes the file of a program that is killed") {
  const Scratch directory;
  CHECK(run_with("file=out.json", {"sh", "-c", "$0 0.2; kill -KILL $$", target("spin")}, directory).status ==
        128 + SIGKILL);
  REQUIRE(eventually([&] { return std::filesystem::exists(directory / "out.json"); }));
  CHECK(JsonReport(read_file(directory / "out.json")).share("spin_heavy") > 0.4);
}

TEST_CASE("a wrong STACKTAP is explained, and the program runs unprofiled") {
  using Case = std::pair<std::string, std::string>;
  const auto [settings, cause] = GENERATE(Case{"colour=red", "colour"}, Case{"interval=soon,file=out.json", "soon"},
                                          Case{"event=luck", "luck"}, Case{"file=out.poem", ".poem"},
                                          Case{"file=/out.json", "Permission denied"}, Case{"file", "needs a value"});
  const Scratch directory;
  const Outcome outcome = run_with(settings, {"sh", "-c", "echo ran; exit 4"}, directory);
  CAPTURE(settings);
  CHECK(outcome.status == 4);
  CHECK(outcome.out == "ran\n");
  CHECK_THAT(outcome.err, Contains("STACKTAP") && Contains(cause));
  CHECK(files_in(directory).empty());
}

TEST_CASE("an idle agent changes nothing that the program prints or leaves behind") {
  const Scratch directory;
  const Arguments command{"sh", "-c", "ls /proc/self/fd; exit 5"};
  const Outcome outcome = run(command, {.environment = {"LD_PRELOAD=" + agent()}, .directory = directory.path()});
  CHECK(outcome.status == 5);
  CHECK(outcome.err.empty());
  CHECK(files_in(directory).empty());
  CHECK(outcome.out == run(command).out);
}

TEST_CASE("an idle agent is started and stopped many times, and each profile stands alone") {
  const IdleTarget spin(each_user());
  const std::string holdings = spin.holdings();
  for (int round = 0; round < 5; ++round) {
    CHECK_THAT(spin.command({"status"}), Contains("idle"));
    const double before = cpu_seconds_of(spin.pid());
    spin.command({"start"});
    CHECK_THAT(spin.command({"status"}), Contains("running"));
    let_work(spin.pid(), 0.1);
    const JsonReport dumped(spin.command({"dump", "-o", "json"}));
    let_work(spin.pid(), 0.1);
    const JsonReport stopped(spin.command({"stop", "-o", "json"}));

    CHECK(dumped.samples > 0);
    CHECK(stopped.samples > dumped.samples);
    CHECK(stopped.share("spin_heavy") > 0.3);
    CHECK(stopped.rooted_share >= 0.99);
    CHECK(stopped.total >= 0.19e9);
    CHECK(stopped.total <= (cpu_seconds_of(spin.pid()) - before + 0.01) * 1e9);
    spin.command({"collect", "-d", "0.02"});
  }
  CHECK(eventually([&] { return spin.holdings() == holdings; }));
  CHECK(spin.out() + spin.err() == "ready\n");
}

TEST_CASE("an idle agent is driven without ptrace") {
  const IdleTarget spin(User::unprivileged);
  const Outcome outcome = run({target("without"), "ptrace", helper(), "collect", "-d", "0.1", "-o", "json", spin.id()},
                              {.user = spin.user});
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  CHECK(JsonReport(outcome.out).event == "cpu");
}

TEST_CASE("commands out of order fail, and leave the profile alone") {
  const IdleTarget spin(User::unprivileged);
  for (const char* command : {"stop", "dump"}) {
    const Outcome outcome = stacktap({command, spin.id()});
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, Contains("not being profiled"));
  }
  spin.command({"start"});
  const Outcome second = stacktap({"start", spin.id()});
  CHECK(second.status == 1);
  CHECK_THAT(second.err, Contains("already"));
  CHECK(stacktap({"stop", "-o", "poem", spin.id()}).status == 2);
  CHECK_THAT(spin.command({"status"}), Contains("running"));
  spin.command({"stop"});
}

TEST_CASE("another user is refused, and root is not") {
  SKIP_UNLESS(geteuid() == 0, "only root can be two users");
  const IdleTarget spin(User::unprivileged);
  const auto check_refused = [&](const char* command) {
    const Outcome outcome = stacktap({command, spin.id()}, {.user = User::another});
    CAPTURE(command);
    CHECK(outcome.status == 1);
    CHECK(outcome.out.empty());
    CHECK_THAT(outcome.err, Contains("user"));
  };
  for (const char* command : {"start", "collect", "status"}) check_refused(command);
  spin.command({"start"});
  for (const char* command : {"status", "dump", "stop", "detach"}) check_refused(command);
  CHECK_THAT(spin.command({"status"}), Contains("running"));
  CHECK(stacktap({"stop", spin.id()}).status == 0);
}

TEST_CASE("collect shows progress on a terminal only, and reports at Ctrl-C") {
  const IdleTarget spin(each_user());
  Terminal terminal(80);
  Process collect(terminal.session({helper(), "collect", "-d", "600", spin.id()}), {.user = spin.user});
  terminal.wait_for("samples. Ctrl-C");
  let_work(spin.pid(), 0.2);
  terminal.type("\x03");
  CHECK(collect.wait().status == 0);
  CHECK_THAT(terminal.text(), Contains("spin_heavy"));
  CHECK_THAT(spin.command({"status"}), Contains("idle"));
  CHECK_THAT(stacktap({"collect", "-d", "0.05", spin.id()}).err, !Contains("\r") && !Contains("\033"));
}

}  // namespace
}  // namespace stacktap::test

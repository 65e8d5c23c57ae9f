// The product, among other users.
#include <csignal>

#include "record/system/fd.h"
#include "record/system/procfs.h"
#include "tests/production/common.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

/// Listens at `address` as a user who is neither root nor the target's, and never answers.
Fd squat(const protocol::Address& address, bool is_full) {
  REQUIRE(seteuid(61002) == 0);
  Fd listener(protocol::listen_at(address));
  const bool listens = listen(listener.get(), is_full ? 0 : SOMAXCONN) == 0;
  REQUIRE(seteuid(0) == 0);
  REQUIRE(listens);
  if (is_full) REQUIRE(Fd(protocol::connect_to(address, 1)));
  return listener;
}

TEST_CASE("a user who takes the sockets' names first stops no profile, and hears nothing") {
  SKIP_UNLESS(geteuid() == 0, "only root can be two users");
  const Desk desk;
  const Process program({target("spin"), "600"}, desk.launch());
  program.wait_for_output("ready");
  const bool is_full = GENERATE(false, true);
  std::vector<Fd> squatters;
  for (const auto listener : {protocol::Listener::agent, protocol::Listener::recorder}) {
    for (const std::uint64_t suffix : {0, 1})
      squatters.push_back(squat({listener, proc::key_of(program.pid()), suffix}, is_full));
  }

  CHECK_THAT(desk.output_of({helper(), "status", program.id()}), Contains("not being profiled"));
  desk.output_of({helper(), "start", program.id()});
  CHECK_THAT(stacktap({"start", program.id()}).err, Contains("already being profiled"));
  let_work(program.pid(), 0.1);
  CHECK(JsonReport(desk.output_of({helper(), "stop", "-o", "json", program.id()})).samples > 0);
  for (const Fd& squatter : squatters) {
    while (const Fd caller{accept(squatter.get(), nullptr, nullptr)}) CHECK(caller.read_all().empty());
  }
}

TEST_CASE("root does not bring a set-user-ID program into an ordinary user's profile") {
  SKIP_UNLESS(geteuid() == 0, "only root can be two users");
  const Desk desk;
  const std::string program = desk / "privileged";
  std::filesystem::copy(target("spin"), program);
  REQUIRE(chown(program.c_str(), 61002, 61002) == 0);
  REQUIRE(chmod(program.c_str(), 04755) == 0);
  const Process shell({"sh", "-c", "$0 600 & while [ ! -e go ]; do sleep 0.1; done; exec $0 600", program},
                      desk.launch());
  shell.wait_for_output("ready");
  const pid_t child = proc::children_of(shell.pid()).at(0);
  SKIP_UNLESS(proc::runs_privileged_program(child), "set-user-ID has no effect here");

  REQUIRE(stacktap({"start", shell.id()}).status == 0);
  desk.output_of({"touch", "go"});
  shell.wait_for_output("ready\nready");
  let_work(shell.pid(), 0.2);
  const JsonReport report(stacktap({"stop", "-o", "json", shell.id()}).out);
  CHECK_THAT(report.notes, Contains("has privileges that its parent lacks"));
  for (const pid_t pid : {child, shell.pid()})
    CHECK_THAT(proc::read(pid, "maps"), !Contains("libstacktap") && !Contains("memfd"));
}

}  // namespace
}  // namespace stacktap::test

// Targets in containers and under seccomp filters, and targets that must be refused.
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <fstream>

#include "core/arch/native/platform.h"
#include "tests/attach/subject.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

using Catch::Contains;
constexpr const char* kLibc = kUsualLibcs[0];

bool may_read_filters(User user) {
  constexpr int kSysAdmin = 21;
  return user == User::own && status_field(getpid(), "Seccomp") == "0" &&
         (std::stoull(status_field(getpid(), "CapEff"), nullptr, 16) >> kSysAdmin & 1U) != 0;
}

/// Both `doctor` and `start` give the cause, and the target stays as it was.
void check_refusal(const Subject& subject, const std::string& cause, const std::string& way_out) {
  const Outcome foreseen = subject.ask({"doctor"});
  CHECK(foreseen.status == 1);
  CHECK_THAT(foreseen.out, Contains(cause) && Contains(way_out));
  const Outcome refused = subject.ask({"start"});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Contains(cause) && Contains(way_out));
  CHECK(!subject.has_agent());
}

/// It is sampled from outside, where that can be. An event that needs the agent gets the cause and the way out.
void check_agent_stays_out(const Subject& subject, const std::string& cause, const std::string& way_out) {
  const Outcome refused = subject.ask({"start", "-e", "alloc"});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Contains(cause) && Contains(way_out));
  const Outcome outside = subject.ask({"-d", "0.05", "-o", "json"});
  CHECK_THAT(outside.status == 0 ? JsonReport(outside.out).notes : outside.err,
             Contains(cause) && Contains(outside.status == 0 ? "sampled from outside" : "--outside=stops"));
  CHECK(!subject.has_agent());
}

TEST_CASE("a target in its own namespaces, with a read-only root that lacks our files, is profiled") {
  const auto [owner, helper_user] = GENERATE(table<User, User>(
      {{User::unprivileged, User::unprivileged}, {User::unprivileged, User::own}, {User::own, User::own}}));
  Arguments unshare{"unshare", "--mount", "--pid", "--net", "--fork", "--mount-proc"};
  if (owner != User::own || geteuid() != 0) unshare.emplace_back("--map-root-user");
  SKIP_UNLESS(run(unshare + Arguments{"true"}, {.user = owner}).status == 0, "this user may not make namespaces here");
  const Scratch root;
  const std::string build_root = R"sh(
    mount -t tmpfs none "$1" && cd "$1" && cp "$2" subject && mkdir proc && mount -t proc none proc &&
    cp --parents -L $(ldd subject | grep -o '/[^ ]*') . && mount -o remount,bind,ro "$1" &&
    exec unshare --root=. /subject hooks)sh";
  Subject subject(unshare + Arguments{"sh", "-c", build_root, "sh", root.path(), target("attach_subject")}, owner, 1);
  subject.helper_user = helper_user;
  CAPTURE(owner, helper_user);
  for (int round = 0; round < 2; ++round) {
    subject.profile({"in_first_thread", "in_deaf_thread", "__libc_start_main"});
    CHECK_THAT(proc_file(subject.pid(), "maps"), Contains("memfd:libstacktap"));
    CHECK_THAT(subject.ask({"detach"}).err, Contains("detached from 1 process"));
  }
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("a target whose libc was replaced on disk is profiled") {
  const Scratch libraries;
  std::filesystem::copy_file(kLibc, libraries / "libc.so.6");
  Subject subject(Arguments{"env", "LD_LIBRARY_PATH=" + libraries.path().string()} + shaped("alone"));
  std::filesystem::remove(libraries / "libc.so.6");
  std::filesystem::copy_file(target("attach_subject"), libraries / "libc.so.6");
  CHECK(subject.profile({"in_first_thread"}).rooted_share == 1);
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("a seccomp filter that allows just the listed calls lets the agent in and out") {
  const User user = GENERATE(from_range(all_users()));
  Subject subject(Arguments{target("attach_filtered"), "listed", "fork"} + shaped("threads"), user, 1);
  subject.profile({"in_first_thread", "in_old_thread", "in_new_thread", "in_deaf_thread"});
  subject.tell({"detach"});
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("trying a seccomp filter out does not wait for the end of the target's sleep") {
  const Subject subject(Arguments{target("attach_filtered"), "listed", "fork"} + shaped("asleep"), User::unprivileged,
                        1);
  subject.tell({"-d", "0.01"});
  CHECK(proc_file(subject.pid(), "task/" + subject.id() + "/children").empty());
}

TEST_CASE("a seccomp filter that would kill for a call of the agent's is refused, by the call's name") {
  const User user = GENERATE(from_range(all_users()));
  const auto [number, name] =
      GENERATE(table<int, std::string>({{SYS_timer_create, "timer_create"}, {SYS_bind, "bind"}}));
  Subject subject(Arguments{target("attach_filtered"), std::to_string(number), "fork"} + shaped("alone"), user, 1);
  check_agent_stays_out(subject, "seccomp filter does not allow the system call " + name, "");
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("a trial that a seccomp filter kills leaves no core dump") {
  const Scratch folder;
  const std::string with_dumps = R"(cd "$0" && ulimit -c unlimited && exec "$@")";
  const auto leaves_dump = [&](const Arguments& command) {
    run(Arguments{"sh", "-c", with_dumps, folder.path()} + command, {.user = User::unprivileged});
    return !std::filesystem::is_empty(folder.path());
  };
  SKIP_UNLESS(leaves_dump({"sh", "-c", "kill -SYS $$"}), "core dumps do not go to the working directory here");
  std::filesystem::remove(*std::filesystem::directory_iterator(folder.path()));
  const Arguments filtered{target("attach_filtered"), std::to_string(SYS_bind), "fork"};
  Subject subject(Arguments{"sh", "-c", with_dumps, folder.path()} + filtered + shaped("alone"), User::unprivileged, 1);
  CHECK_THAT(subject.ask({"start", "-e", "alloc"}).err, Contains("does not allow the system call bind"));
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE("a seccomp filter of which nothing is known takes root or --trust-seccomp") {
  const User user = GENERATE(from_range(all_users()));
  Subject subject(Arguments{target("attach_filtered"), std::to_string(SYS_reboot), "exec"} + shaped("alone"), user);
  if (!may_read_filters(user))
    check_agent_stays_out(subject, "seccomp filter that only root can read", "--trust-seccomp");
  subject.profile({"in_first_thread"}, may_read_filters(user) ? Arguments{} : Arguments{"--trust-seccomp"});
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("a program that cannot load the agent is left without") {
  const auto [program, cause, way_out] = GENERATE(table<std::string, std::string, std::string>({
      {"attach_static", "statically linked", "linked dynamically"},
      {"attach_musl", "uses musl", "Build it against glibc"},
      {"attach_i386", "32-bit", "Build it for x86-64"},
  }));
  SKIP_UNLESS(std::filesystem::exists(target(program)), program << " was not built");
  (cause == "32-bit" ? check_refusal : check_agent_stays_out)(Subject({target(program)}), cause, way_out);
}

TEST_CASE("a glibc that is too old is left without the agent") {
  const Scratch libraries;
  std::string libc = read_file(kLibc);
  libc.at(libc.find(std::string("renameat2") + '\0')) = 'X';  // It came with 2.28.
  std::ofstream(libraries / "libc.so.6") << libc;
  const Subject subject(
      {"env", "LD_LIBRARY_PATH=" + libraries.path().string(), "sh", "-c", "echo ready; sleep 1000; :"});
  check_agent_stays_out(subject, "glibc is too old", "2.28");
}

TEST_CASE("a target that is stopped, traced or a zombie is refused") {
  Subject subject(shaped("alone"));
  kill(subject.pid(), SIGSTOP);
  REQUIRE(eventually([&] { return status_field(subject.pid(), "State").starts_with('T'); }));
  check_refusal(subject, "it is stopped", "kill -CONT");
  CHECK(status_field(subject.pid(), "State").starts_with('T'));

  const Subject traced(shaped("asleep"));
  REQUIRE(ptrace(PTRACE_SEIZE, traced.pid(), nullptr, nullptr) == 0);
  check_refusal(traced, "already traced by process " + std::to_string(getpid()), "LD_PRELOAD");

  check_refusal(Subject(shaped("zombie"), User::unprivileged, 1), "zombie", "stacktap run");
}

TEST_CASE("a thread is not borrowed in a signal handler that has interrupted the C library") {
  Subject subject(shaped("above_libc"));
  check_agent_stays_out(subject, "no thread came to a safe point", "inside the C library");
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("a non-dumpable target is refused") {
  check_refusal(Subject(shaped("undumpable")), "non-dumpable", "as root");
}

TEST_CASE("a target that has just started is not refused for what its wrapper is") {
  Subject subject(shaped("wrapper"));
  CHECK(subject.profile({"in_first_thread"}).notes.empty());
  CHECK(subject.has_agent());
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("the reasons for a denied permission are told apart") {
  SKIP_UNLESS(geteuid() == 0, "it takes root to be another user");
  Subject subject(shaped("alone"), User::another);
  subject.helper_user = User::unprivileged;
  check_refusal(subject, "another user", "LD_PRELOAD");
  // This event needs the agent. For `cpu`, root's right to perf events would do.
  const Outcome weak_root =
      run({"setpriv", "--bounding-set=-sys_ptrace", helper(), "start", "-e", "alloc", subject.id()});
  CHECK_THAT(weak_root.err, Contains("lacks the capability CAP_SYS_PTRACE"));

  subject.helper_user = User::own;
  subject.tell({"start"});
  subject.await_samples_in({"in_first_thread"});
  CHECK_THAT(stacktap({"stop", subject.id()}, {.user = User::unprivileged}).err, Contains("permission denied"));
  subject.tell({"detach"});
  CHECK(subject.verdict() == "ok");
}

}  // namespace
}  // namespace stacktap::test

// The commands that work on a running process, and profiler.sh.
#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>

#include "tests/attach/subject.h"

namespace stacktap::test {
namespace {

using Catch::Contains;
const Launch kAsUser{.user = User::unprivileged};

/// All that /proc shows of what the agent changes.
std::string outward_state(pid_t pid) {
  std::string state = status_field(pid, "SigCgt") + " " + status_field(pid, "SigIgn") + " " + proc_file(pid, "timers");
  for (const pid_t tid : threads_of(pid)) state += " " + std::to_string(tid) + ":" + status_field(tid, "SigBlk");
  for (const auto& fd : std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/fd")) {
    state += " " + fd.path().filename().string();
  }
  return state;
}

/// A copy of the subject, under a name that no other process has.
std::string uniquely_named(const Scratch& scratch) {
  std::string program = scratch / scratch.path().filename().string();
  std::filesystem::copy_file(target("attach_subject"), program);
  return program;
}

Outcome script(const Arguments& arguments) {
  return run(Arguments{std::filesystem::path(helper()).replace_filename("profiler.sh")} + arguments, kAsUser);
}

TEST_CASE("old threads, new threads and threads that block every signal are all sampled") {
  Subject subject(shaped("threads"), GENERATE(from_range(all_users())));
  const JsonReport report =
      subject.profile({"in_first_thread", "in_old_thread", "in_new_thread", "in_deaf_thread", "in_deaf_sleeper"});
  CHECK(report.lost == 0);
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("a program whose threads hold the loader's lock in turn is sampled") {
  Subject subject(shaped("loader_lock"));
  subject.profile({"in_old_thread"});
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("an exec that no hook sees is followed") {
  Subject subject(shaped("unseen_exec"));
  subject.tell({"start"});
  kill(subject.pid(), SIGTERM);
  subject.await_samples_in({"in_last_program"});
  subject.tell({"stop"});
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("detach leaves no hook, timer, thread, mask or handler, and attaching again works") {
  Subject subject(shaped("hooks"), GENERATE(from_range(all_users())));
  subject.process().wait_for_output("deaf");
  const auto calls_go_to = [&](const std::string& library) {
    return eventually([&] {
      const std::string lines = subject.process().out();
      return lines.find('/') != std::string::npos && lines.substr(lines.rfind('/') + 1).starts_with(library);
    });
  };
  const std::string before = outward_state(subject.pid());
  for (int round = 0; round < 3; ++round) {
    subject.tell({"start"});
    subject.await_samples_in({"in_first_thread", "in_deaf_thread"});
    CHECK(calls_go_to("libstacktap.so"));
    CHECK(outward_state(subject.pid()) != before);
    CHECK_THAT(subject.tell({"detach", "-o", "flat"}), Contains("in_first_thread"));
    CHECK(calls_go_to("libc.so"));
    eventually([&] { return outward_state(subject.pid()) == before; }, 5s);
    CHECK(outward_state(subject.pid()) == before);
  }
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("detach takes the agent's signal stack away") {
  Subject subject(shaped("signal_stack"));
  subject.process().wait_for_output("none");
  subject.profile({"in_first_thread"});
  subject.tell({"detach"});
  CHECK(eventually([&] { return subject.process().out() == "ready\nnone\nstack\nnone\n"; }, 10s));
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("signals to the program do not wake the agent's thread") {
  Subject subject(shaped("signal_stack"));
  subject.profile({"in_first_thread"});
  const auto count = [](pid_t tid, const std::string& kind) { return std::stol(status_field(tid, kind)); };
  const auto cpu_time = [&] { return std::stol(proc_file(subject.pid(), "schedstat")); };
  const pid_t service = threads_of(subject.pid()).back();
  REQUIRE(proc_file(service, "comm") == "stacktap-agent\n");
  const long wakeups = count(service, "voluntary_ctxt_switches");
  // The program signals itself a thousand times in this much CPU time. The idle thread wakes once a second.
  REQUIRE(eventually([&, start = cpu_time()] { return cpu_time() - start > 300'000'000; }));
  CHECK(count(service, "voluntary_ctxt_switches") - wakeups < 70);
}

TEST_CASE("a kernel that is too old is refused before the target is touched, as doctor foretells") {
  const Arguments on_old_kernel{"setarch", "--uname-2.6"};
  SKIP_UNLESS(run(on_old_kernel + Arguments{"true"}).status == 0, "the kernel's version cannot be faked here");
  Subject subject(shaped("asleep"));
  for (const char* command : {"doctor", "start"}) {
    const Outcome outcome = run(on_old_kernel + Arguments{helper(), command, subject.id()});
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.out + outcome.err, Contains("the agent needs Linux") && Contains("this is 2.6"));
  }
  CHECK(!subject.has_agent());
}

TEST_CASE("only collect and start load the agent") {
  Subject subject(shaped("asleep"));
  CHECK_THAT(subject.tell({"status"}), Contains("not being profiled"));
  CHECK_THAT(subject.tell({"list"}), Contains("cpu"));
  CHECK_THAT(subject.tell({"doctor"}), Contains("can be attached to"));
  CHECK_THAT(subject.ask({"detach"}).err, Contains("nothing to detach"));
  for (const char* command : {"stop", "dump"}) {
    const Outcome outcome = subject.ask({command});
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, Contains("is not being profiled"));
  }
  CHECK(!subject.has_agent());

  subject.tell({"start"});
  CHECK_THAT(subject.tell({"status"}), Contains("running: cpu") && Contains(", 1 process;"));
  subject.tell({"stop"});
  CHECK_THAT(subject.tell({"status"}), Contains("idle"));
  CHECK(!subject.has_timers());
}

TEST_CASE("a target that ends or crashes during collect is reported on") {
  const int signal = GENERATE(SIGTERM, SIGSEGV, SIGKILL);
  Subject subject(shaped("alone"));
  Process collect({helper(), "-o", "json", subject.id()}, kAsUser);
  REQUIRE(eventually([&] { return subject.has_timers(); }));
  subject.await_samples_in({"in_first_thread"});
  kill(subject.pid(), signal);
  const Outcome outcome = collect.wait();
  REQUIRE(outcome.status == 0);
  const JsonReport report(outcome.out);
  CHECK(report.share("in_first_thread") > 0);
  CHECK_THAT(report.notes, Contains("ended after"));
  CHECK(subject.process().wait().status == (signal == SIGTERM ? 0 : 128 + signal));
}

TEST_CASE("of two helpers at once, one profiles and the other says so") {
  Subject subject(shaped("alone"));
  Process first({helper(), "start", subject.id()}, kAsUser);
  Process second({helper(), "start", subject.id()}, kAsUser);
  const std::array outcomes{first.wait(), second.wait()};
  CHECK(outcomes[0].status + outcomes[1].status == 1);
  CHECK_THAT(outcomes[0].err + outcomes[1].err, Contains("already being profiled by another stacktap"));
  subject.await_samples_in({"in_first_thread"});
  subject.tell({"stop"});
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("an agent of another version is recognised, whether or not it listens") {
  const std::string listens = GENERATE("LISTEN=1", "SILENT=1");
  Subject subject(Arguments{"env", listens, "LD_PRELOAD=" + target("libstacktap_other_version.so")} + shaped("alone"));
  const Outcome outcome = subject.ask({"start"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Contains("another version of stacktap"));
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("a target is a PID, a thread id or a name, and an ambiguous name lists the candidates") {
  const Scratch scratch;
  const std::string program = uniquely_named(scratch);
  const std::string name = scratch.path().filename();
  CHECK_THAT(stacktap({"status", name}, kAsUser).err, Contains("no process is named"));
  CHECK_THAT(stacktap({"status", "99999999999"}, kAsUser).err, Contains("there is no process"));

  Subject subject({program, "hooks"});
  CHECK(stacktap({"start", std::to_string(threads_of(subject.pid()).at(1))}, kAsUser).status == 0);
  CHECK_THAT(stacktap({"status", name}, kAsUser).out, Contains("Process " + subject.id()) && Contains("running"));
  subject.tell({"stop"});

  const Subject twin({program, "asleep"});
  const Outcome ambiguous = stacktap({"start", name}, kAsUser);
  CHECK(ambiguous.status == 1);
  CHECK_THAT(ambiguous.err, Contains(subject.id()) && Contains(twin.id()));
  CHECK(!twin.has_agent());
}

TEST_CASE("children are profiled with their parent, unless --no-children") {
  const Subject subject(shaped("children"));
  const pid_t child = first_child_of(subject.pid());
  CHECK(subject.profile({"in_first_thread"}, {"--no-children"}).share("in_child") == 0);
  CHECK_THAT(proc_file(child, "maps"), !Contains("libstacktap"));

  subject.profile({"in_first_thread", "in_child", "in_grandchild"});
  CHECK_THAT(subject.ask({"detach"}).err, Contains("detached from 3 processes"));
  CHECK(threads_of(child).size() == 1);
}

TEST_CASE("profiler.sh takes its options and its action in any order") {
  const Scratch scratch;
  Subject subject(shaped("alone"));
  CHECK(script({"-f", scratch / "a file", "-t", subject.id(), "-o", "collapsed", "-i", "1000000", "start"}).status ==
        0);
  CHECK_THAT(script({subject.id(), "status"}).out, Contains("running"));
  subject.await_samples_in({"in_first_thread"});
  CHECK(script({"stop", subject.id()}).out.empty());
  CHECK_THAT(read_file(scratch / "a file"), Contains(";in_first_thread ") && Contains(subject.id()));

  CHECK(script({"start", "-t", "-o", "collapsed", "-e", "cpu", "-b", "5000", subject.id()}).status == 0);
  subject.await_samples_in({"in_first_thread"});
  CHECK_THAT(script({"stop", "-o", "collapsed", "-t", subject.id()}).out, Contains(";in_first_thread "));

  CHECK(script({subject.id(), "-d", "0.05", "-f", scratch / "b.json"}).status == 0);
  CHECK(JsonReport(read_file(scratch / "b.json")).event == "cpu");
  CHECK_THAT(script({"list", subject.id()}).out, Contains("cpu"));
  for (const Arguments& wrong : {Arguments{}, {"-x", "1"}, {"1", "-d"}, {"1", "2"}}) CHECK(script(wrong).status == 2);
  CHECK(subject.verdict() == "ok");
}

}  // namespace
}  // namespace stacktap::test

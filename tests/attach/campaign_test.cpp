// Many attaches to fresh processes that check themselves. STACKTAP_ATTACHES sets how many, for each user.
#include <catch2/catch.hpp>
#include <csignal>
#include <random>
#include <set>
#include <thread>

#include "tests/attach/subject.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

Arguments kinds() {
  return {"malloc",     "dlopen",    "registers", "errors",   "read",    "nanosleep", "poll",
          "epoll_wait", "condition", "write",     "io_uring", "handler", "in_handler"};
}

std::size_t attaches() {
  const char* wanted = secure_getenv("STACKTAP_ATTACHES");
  return wanted != nullptr ? std::stoul(wanted) : 3 * kinds().size();
}

/// The helper's child, which does the tracing; 0 if it was not caught at it.
pid_t catch_tracer(const Subject& subject) {
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  while (std::chrono::steady_clock::now() < deadline && !subject.has_agent()) {
    if (const pid_t tracer = std::stoi(status_field(subject.pid(), "TracerPid"))) return tracer;
  }
  return 0;
}

void require_left_in_peace(Subject& subject) {
  REQUIRE(eventually([&] { return status_field(subject.pid(), "TracerPid") == "0" && !subject.has_timers(); }));
  subject.tell({"-d", "0.005", "-f", "/dev/null", "--no-children"});
  REQUIRE(subject.verdict() == "ok");
}

TEST_CASE("attaching harms no target, whatever it is doing") {
  const User user = GENERATE(from_range(all_users()));
  std::set<std::string> sampled;
  for (std::size_t attach = 0; attach < attaches(); ++attach) {
    const std::string kind = kinds()[attach % kinds().size()];
    CAPTURE(user, attach, kind);
    Subject subject({target("attach_hazards"), kind}, user);
    const Outcome outcome = subject.ask({"-d", "0.03", "-o", "json", "--no-children"});
    CAPTURE(outcome.err);
    CHECK(subject.has_agent());
    CHECK(subject.verdict() == "ok");
    CHECK(outcome.status == 0);
    if (outcome.status == 0 && JsonReport(outcome.out).share("main") > 0) sampled.insert(kind);
  }
  CHECK(!sampled.empty());
}

TEST_CASE("a thread at the very top of the address space is borrowed, and comes back") {
  const std::string kind = GENERATE("registers", "nanosleep");
  CAPTURE(kind);
  Subject subject({"setarch", "--addr-no-randomize", target("attach_hazards"), kind});
  subject.tell({"-d", "0.03", "-f", "/dev/null"});
  CHECK(subject.has_agent());
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("a helper that is killed at any moment leaves the target running, and not sampled") {
  std::mt19937 random(Catch::rngSeed());
  for (std::size_t attach = 0; attach < attaches(); ++attach) {
    const std::string kind = kinds()[attach % kinds().size()];
    const std::chrono::microseconds delay(random() % 30'000);
    CAPTURE(attach, kind, delay.count());
    Subject subject({target("attach_hazards"), kind});
    {
      const Process killed({helper(), "--no-children", subject.id()}, {.user = User::unprivileged});
      std::this_thread::sleep_for(delay);
    }
    require_left_in_peace(subject);
  }
}

// Not `epoll_wait`, `write` or `io_uring`: a stop ends those calls, and it takes a living tracer to issue them again.
TEST_CASE("a tracer that is killed while it holds a thread leaves the target running") {
  Arguments needs_no_repair = kinds();
  std::erase_if(needs_no_repair,
                [](const std::string& kind) { return kind == "epoll_wait" || kind == "write" || kind == "io_uring"; });
  std::size_t caught = 0;
  for (std::size_t attach = 0; attach < attaches() / 2 || (caught == 0 && attach < 200); ++attach) {
    const std::string kind = needs_no_repair[attach % needs_no_repair.size()];
    CAPTURE(attach, kind);
    Subject subject({target("attach_hazards"), kind});
    {
      const Process killed({helper(), "--no-children", subject.id()}, {.user = User::unprivileged});
      if (const pid_t tracer = catch_tracer(subject)) caught += kill(tracer, SIGKILL) == 0 ? 1 : 0;
    }
    require_left_in_peace(subject);
  }
  CHECK(caught > 0);
}

TEST_CASE("a short profile of a program that handles SIGURG leaves no signal behind to kill it") {
  for (std::size_t attach = 0; attach < attaches() / 2; ++attach) {
    Subject subject({target("attach_subject"), "hooks"});
    subject.tell({"-d", std::to_string(0.02 + 0.005 * static_cast<double>(attach % 10)), "-f", "/dev/null"});
    CHECK(subject.verdict() == "ok");
  }
}

TEST_CASE("a thread that is cancelled while it is borrowed ends") {
  for (std::size_t attach = 0; attach < attaches() / 6; ++attach) {
    Subject subject(shaped("cancels"));
    subject.tell({"-d", "0.01", "-f", "/dev/null"});
    REQUIRE(eventually([&] { return contains(subject.process().out(), "cancelled"); }, 10s));
    CHECK(subject.verdict() == "ok");
  }
}

TEST_CASE("a thread just above a guard that is no mapping of its own is left alone") {
  Subject subject(shaped("above_guard"));
  SKIP_UNLESS(!contains(subject.process().out(), "no guards"), "madvise makes guards only since Linux 6.13");
  subject.profile({"in_first_thread"});
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("the signal of a timer that was deleted does not reach the program") {
  Subject subject(shaped("late_signal"));
  subject.profile({"in_first_thread"});
  CHECK(eventually([&] { return contains(subject.process().out(), "sent"); }, 10s));
  CHECK(subject.verdict() == "ok");
}

TEST_CASE("a target that is starting, or that execs during the attach, is followed") {
  const std::string shape = GENERATE("execs", "thread_execs");
  for (std::size_t attach = 0; attach < attaches() / 8; ++attach) {
    CAPTURE(shape, attach);
    Process process({target("attach_subject"), shape, std::string(attach % 8 * 4, 'x')}, {.user = User::unprivileged});
    REQUIRE(eventually([&] { return proc_file(process.pid(), "comm") == "attach_subject\n"; }));
    const auto ask = [&](const Arguments& arguments) {
      return stacktap(arguments + Arguments{process.id()}, {.user = User::unprivileged});
    };
    const Outcome started = ask({"start"});
    CAPTURE(started.err);
    REQUIRE(started.status == 0);
    CHECK(eventually([&] { return contains(ask({"dump", "-o", "flat"}).out, "in_last_program"); }, 20s));
    CHECK(ask({"stop", "-f", "/dev/null"}).status == 0);
    kill(process.pid(), SIGTERM);
    CHECK(process.wait().out == "ready\nok\n");
  }
}

}  // namespace
}  // namespace stacktap::test

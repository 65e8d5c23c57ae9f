#include <sys/syscall.h>

#include "tests/runtimes/programs.h"
#include "tests/runtimes/stopped_threads.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

const std::string kFromGoMain = "^runtime.goexit;runtime.main;main.main;main.repeat;";

/// Of the stacks that have `part`, nearly all match `whole`, whether the thread is stopped or was sampled.
void check_go_stacks(const Arguments& command, const std::string& part, const std::string& whole) {
  const Walks walks = walk_running(command, part, 300);
  for (const Stacks* stacks : {&walks.stopped, &walks.sampled}) {
    INFO(command[0] << ' ' << command[1] << (stacks == &walks.stopped ? ", stopped:\n" : ", sampled:\n")
                    << stacks->text());
    CHECK(stacks->share(whole, part) >= 0.98);
    CHECK(stacks->rooted_share() >= 0.98);
  }
}

void check_go_walks(const std::string& version) {
  const std::string stripped = program(version + "_stripped");
  SKIP_UNLESS(!stripped.empty(), "there is no " + version + " Go");
  for (const std::string build : {"_stripped", "_pie", "_cgo", "_lld"}) {
    check_go_stacks({program(version + build), "main"}, "main.spin",
                    kFromGoMain + "[^;]*;main.(heavy|light);main.spin");
  }
  check_go_stacks({stripped, "deep"}, "main.spin", kFromGoMain + "[^;]*;(main.descend;){81}[^;]*;main.spin");
  // The runtime's monitor thread reads the clock too.
  check_go_stacks(
      {stripped, "clock"}, "[vdso]",
      kFromGoMain + "[^;]*;time.Now;(time.runtimeNow;)?time.now;|^runtime.mstart;.*;runtime.sysmon;.*nanotime1;");
  check_go_stacks({stripped, "systemstack"}, "World.func1;",
                  kFromGoMain + "[^;]*;runtime.ReadMemStats;([^;]*World);runtime.systemstack;\\1.func1;");
  check_go_stacks(
      {stripped, "collect"}, "runtime.gcBgMarkWorker.func2",
      "^runtime.goexit;([^;]*gowrap1;)?runtime.gcBgMarkWorker;runtime.systemstack;runtime.gcBgMarkWorker.func2");
  check_go_stacks({stripped, "yield"}, "runtime.gosched_m", "^runtime.mcall;runtime.gosched_m");
  check_go_stacks({stripped, "signal"}, "runtime.sigtrampgo",
                  kFromGoMain + "[^;]*;syscall.Tgkill;.*;runtime.sigreturn\\w*;runtime.sigtramp;");
  for (const std::string build : {"_cgo", "_lld"}) {
    check_go_stacks(
        {program(version + build), "cgo"}, "spin_in_c",
        kFromGoMain + "[^;]*;main.(heavy|light)InC;.*runtime.cgocall;runtime.asmcgocall;.*\\1_in_c;spin_in_c");
  }

  // The C frames above a callback are on another stack, which a sample does not have.
  const Walks callback = walk_running({program(version + "_cgo"), "callback"}, "main.spin", 300);
  const Walks library = walk_running({program("go_host"), program(version + "_library.so")}, "main.spin", 300);
  INFO(callback.stopped.text() << callback.sampled.text() << library.stopped.text() << library.sampled.text());
  const std::string into_go = ";calledFromC;crosscall2;runtime.cgocallback;.*main.calledFromC;";
  CHECK(callback.stopped.share(kFromGoMain + ".*runtime.asmcgocall;call_back" + into_go, "main.spin") == 1);
  CHECK(callback.sampled.share(kFromGoMain + ".*runtime.cgocall;.*main.calledFromC;", "main.spin") == 1);
  CHECK(library.stopped.share("^_start;.*;main" + into_go, "main.spin") == 1);
  CHECK(library.sampled.share("^runtime.goexit;runtime.cgocallback;.*main.calledFromC;", "main.spin") == 1);

  // Only a thread that stands still tells which goroutine's stack it grows.
  const Walks growing = walk_running({stripped, "grow"}, "runtime.copystack", 300);
  INFO(growing.stopped.text() << growing.sampled.text());
  CHECK(growing.stopped.share("main.descend;runtime.morestack;runtime.newstack;", "runtime.copystack") >= 0.9);
  CHECK(growing.sampled.share("^runtime.morestack;|main.descend;runtime.morestack;",
                              "runtime.newstack;runtime.copystack") == 1);
}

void check_go_sleepers(const std::string& version) {
  SKIP_UNLESS(!program(version + "_cgo").empty(), "there is no " + version + " Go");
  const Stacks in_go = walk_sleeping({program(version + "_stripped"), "sleep"}, SYS_pause);
  const Stacks in_c = walk_sleeping({program(version + "_cgo"), "cgo_sleep"}, SYS_pause);
  INFO(in_go.text() << in_c.text());
  CHECK(in_go.share(kFromGoMain, "syscall.Pause") == 1);
  CHECK(in_c.share(kFromGoMain + ".*runtime.asmcgocall;", "sleep_in_c") == 1);
  CHECK(in_go.rooted_share() == 1);
  CHECK(in_c.rooted_share() == 1);
}

}  // namespace

TEST_CASE("the installed Go is walked across its switches of stack") { check_go_walks("installed"); }
TEST_CASE("the newest Go is walked across its switches of stack") { check_go_walks("newest"); }
TEST_CASE("sleeping threads of the installed Go are walked") { check_go_sleepers("installed"); }
TEST_CASE("sleeping threads of the newest Go are walked") { check_go_sleepers("newest"); }

}  // namespace stacktap::test

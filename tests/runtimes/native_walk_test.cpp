#include <sys/syscall.h>

#include "tests/runtimes/programs.h"
#include "tests/runtimes/stopped_threads.h"
#include "tests/support/skip.h"

namespace stacktap::test {

TEST_CASE("a C library without CFI is walked to the start of the process or thread") {
  const std::string name = GENERATE("split_musl", "split_musl_static", "split_musl_bare");
  const auto [place, callers] = GENERATE(table<std::string, std::string>({{"main", ";main;work"},
                                                                          {"thread", ";in_thread;work"},
                                                                          {"signal", ";main;raise;.*;in_handler;work"},
                                                                          {"exit", ";exit;.*;at_exit;work"}}));
  SKIP_UNLESS(!program(name).empty(), "musl-gcc is not installed");
  const Stacks stacks = walk_running({program(name), place}).stopped;
  INFO(name << ' ' << place << '\n' << stacks.text());
  CHECK(stacks.rooted_share() >= 0.995);
  if (name != "split_musl_bare") CHECK(stacks.share(callers, "use_library") >= 0.995);
}

TEST_CASE("a thread that sleeps in musl is walked") {
  const std::string name = GENERATE("split_musl", "split_musl_static");
  SKIP_UNLESS(!program(name).empty(), "musl-gcc is not installed");
  const Stacks stacks = walk_sleeping({program(name), "sleep"}, SYS_nanosleep);
  INFO(stacks.text());
  CHECK(stacks.share("^_start;.*;main;sleep;") == 1);
}

TEST_CASE("static programs are walked to their start") {
  const std::string name = GENERATE("split_static_pie", "split_rust", "split_rust_pie");
  SKIP_UNLESS(!program(name).empty(), "the compiler of " + name + " is not installed");
  const Stacks stacks = walk_running({program(name), "main"}).stopped;
  INFO(name << '\n' << stacks.text());
  CHECK(stacks.share("^_start;.*;main;.*(work|split::main)") >= 0.995);
}

}  // namespace stacktap::test

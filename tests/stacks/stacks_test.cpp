// `stacktap stacks`, on programs whose state is known.
#include <csignal>

#include "tests/stacks/stuck.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

using Cycles = std::vector<Names>;

TEST_CASE("stacks finds a cycle over every kind of mutex") {
  const std::string kind = GENERATE("plain", "recursive", "checked", "adaptive", "robust", "inheriting", "shared");
  CAPTURE(kind);
  const Dump dump(Stuck({"stuck", "three", kind}));
  CHECK(dump.cycles() == Cycles{{"t0", "t1", "t2"}});
  CHECK_THAT(dump.wait_of("t0"), Contains("mutex second_lock, held by thread") && Contains("(t1)"));
  CHECK_THAT(dump.wait_of("t2"), Contains("mutex first_lock"));
}

TEST_CASE("stacks finds cycles over rwlocks, joins, files and pipes, with no symbols and in a static program") {
  const auto [shape, cycle] = GENERATE(table<Arguments, Names>({{{"self"}, {"t0"}},
                                                                {{"self", "inheriting"}, {"t0"}},
                                                                {{"two"}, {"t0", "t1"}},
                                                                {{"rwlocks"}, {"t0", "t1"}},
                                                                {{"joins"}, {"t0", "t1", "t2"}},
                                                                {{"mixed"}, {"t0", "t1", "t2"}},
                                                                {{"files", "flock"}, {"t0", "t1"}},
                                                                {{"files", "open_file"}, {"t0", "t1"}},
                                                                {{"shared"}, {"t0", "t1"}},
                                                                {{"pipe"}, {"t0", "t1"}}}));
  CAPTURE(shape);
  CHECK(Dump(Stuck(Arguments{"stuck_static"} + shape)).cycles() == Cycles{cycle});
}

TEST_CASE("a deadlock comes first, with each thread's own line, and idle pools last") {
  const std::string text = Stuck({"stuck", "two"}).ask({"stacks"});
  const std::string source = read_file(std::filesystem::path(__FILE__).replace_filename("stuck.cpp"));
  const auto line = std::count(source.begin(), source.begin() + std::ptrdiff_t(source.find("The line of")), '\n') + 1;
  const std::string opening = text.substr(0, text.find("\nThread "));
  CHECK_THAT(opening,
             Contains("Deadlock: 2 threads") && Contains("(t0) in take_both (stuck.cpp:" + std::to_string(line) +
                                                         ")\n    waits for mutex second_lock"));

  const std::string crowd = Stuck({"stuck", "crowd", "20"}).ask({"stacks"});
  INFO(crowd);
  CHECK_THAT(crowd, Contains("holds mutex first_lock, which 1 thread waits for") && !Contains("Deadlock") &&
                        Contains("each waits on condition work_arrived\n"));
  const std::array order{crowd.find("(holder): "), crowd.find("(waiter): "), crowd.find("(idler): "),
                         crowd.find("20 threads (pool): "), crowd.size()};
  CHECK(std::ranges::is_sorted(order));
}

TEST_CASE("a mutex is named by its member, or placed on the heap") {
  const Dump dump(Stuck({"stuck", "members"}));
  CHECK(dump.cycles() == Cycles{{"global0", "global1"}, {"heap0", "heap1"}});
  CHECK_THAT(dump.wait_of("global0"), Contains("mutex bank.accounts[2].lock, held by"));
  CHECK_THAT(dump.wait_of("clerk"), Contains("mutex bank.ledgers[1][2], held by"));
  CHECK_THAT(dump.wait_of("heap0"), Contains("mutex 0x") && Contains("on the heap, held by"));
}

TEST_CASE("a lock whose holder has ended, or was left behind by a fork, is reported") {
  const auto [shape, words] = GENERATE(table<Arguments, std::string>({{{"abandoned"}, "which has ended"},
                                                                      {{"abandoned", "inheriting"}, "which has ended"},
                                                                      {{"forked"}, "at the time of a fork"}}));
  const Dump dump(Stuck(Arguments{"stuck"} + shape));
  CHECK(dump.json.at("dead_holders") == Json::array({Json::array({dump.thread("t0").at("tid")})}));
  CHECK(dump.cycles().empty());
  CHECK_THAT(dump.wait_of("t0"), Contains("mutex first_lock") && Contains(words));
}

TEST_CASE("a wait with a timeout, or for readers, is no deadlock") {
  const Dump timed(Stuck({"stuck", "timed"}));
  CHECK(timed.cycles().empty());
  CHECK_THAT(timed.wait_of("t1"), Contains("mutex first_lock, with a timeout, held by"));
  const Dump readers(Stuck({"stuck", "readers"}));
  CHECK(readers.cycles().empty());
  CHECK_THAT(readers.wait_of("t1"), Contains("waits to write rwlock index_lock, held by 1 reader (unknown"));
  CHECK(!readers.thread("t1").contains("waits_for"));
}

TEST_CASE("a deadlock is found although signals wake its threads") {
  const Stuck program({"stuck", "ticking"}, Stuck::Until::ready);
  CHECK(eventually([&] { return Dump(program).cycles() == Cycles{{"t0", "t1"}}; }));
}

TEST_CASE("the holder of a file lock is shown although it was not asked for") {
  const Stuck program({"stuck", "files", "posix"});
  const std::string waiter = Dump(program).thread("t0").at("tid").dump();
  const Dump dump(stacktap({"stacks", "-o", "json", waiter}).out);
  CHECK(dump.thread("t0").at("waits_for") == dump.thread("t1").at("tid"));
  CHECK_THAT(dump.wait_of("t0"), Contains("a lock on /") && Contains("/lock0, held by process"));
  CHECK(dump.json.at("threads").size() == 2);
  CHECK(Dump(program.ask({"stacks", "-o", "json", "--no-children"})).json.at("threads").size() == 1);
}

TEST_CASE("each wait is put in the user's terms, and no sleeper is woken") {
  const Stuck program({"stuck", "kinds"});
  const std::uint64_t turns = turns_if_asleep(program.pid());
  const Dump dump(program);
  CHECK(turns_if_asleep(program.pid()) == turns);
  CHECK_THAT(read_file("/proc/" + program.id() + "/maps"), !Contains("libstacktap"));

  const std::string server = "127.0.0.1:" + std::to_string(std::stoi(program.out().substr(5)));
  const std::string writer = "process " + dump.thread("writer").at("tid").dump() + " (writer)";
  CHECK_THAT(dump.wait_of("pipe"), Contains("input from pipe:[") && Contains("written by " + writer));
  CHECK_THAT(dump.wait_of("tcp"), Contains("input from TCP 127.0.0.1:") && Contains(" to " + server));
  CHECK(dump.wait_of("accept") == "waits for a connection on TCP " + server);
  CHECK(dump.wait_of("epoll") == "waits for events on TCP " + server);
  CHECK_THAT(dump.wait_of("poll"), Contains(" to " + server));
  CHECK_THAT(dump.wait_of("unix"), Contains("input from Unix socket"));
  CHECK(dump.wait_of("semaphore") == "waits on semaphore tokens");
  CHECK(dump.wait_of("condition") == "waits on condition work_arrived");
  CHECK(dump.wait_of("timer") == "sleeps for a set time");
  CHECK(dump.wait_of("child") == "waits for " + writer + " to end");
  CHECK(dump.wait_of("bare") == "waits for lock bare_lock, whose holder is unknown");
  CHECK(dump.thread("stream").at("waits_for") == program.pid());
  CHECK_THAT(dump.frames_of("timer"), Contains("naps"));
}

TEST_CASE("a stopped process is read, and stays stopped") {
  const Stuck program({"stuck", "mixed"});
  kill(program.pid(), SIGSTOP);
  const auto is_stopped = [&] {
    return std::ranges::all_of(proc::threads_of(program.pid()),
                               [](pid_t tid) { return proc::Status(tid).state() == 'T'; });
  };
  REQUIRE(eventually(is_stopped));
  const Dump dump(program);
#ifdef __x86_64__  // On aarch64 the kernel forgets a call before it stops the thread.
  CHECK(dump.cycles() == Cycles{{"t0", "t1", "t2"}});
#endif
  CHECK(dump.thread("t2").at("state") == "stopped");
  CHECK_THAT(dump.frames_of("t2"), Contains("wants_lock"));
  CHECK(is_stopped());
}

TEST_CASE("a thread in uninterruptible sleep has its stack") {
  const Dump dump(Stuck({"stuck", "vfork"}));
  CHECK(dump.thread("t0").at("state") == "disk");
  CHECK_THAT(dump.wait_of("t0"), Contains("to start its program"));
  CHECK_THAT(dump.frames_of("t0"), Contains("waits_for_vfork") && !Contains("[truncated]"));
}

TEST_CASE("a running thread has its stack, with and without perf events") {
  const Stuck program({"stuck", "running"}, Stuck::Until::ready);
  const Arguments wrapper = GENERATE(Arguments{}, Arguments{target("without"), "perf"});
  const pid_t spinner = proc::threads_of(program.pid()).back();
  REQUIRE(eventually([&] { return proc::schedule_of(spinner).value_or(proc::Schedule{}).cpu > 20'000'000; }));
  const Dump dump(
      run(wrapper + Arguments{helper(), "stacks", "-o", "json", program.id()}, {.user = User::unprivileged}).out);
  CHECK(dump.thread("t0").at("state") == "running");
  CHECK_THAT(dump.frames_of("t0"), Contains("spins") && !Contains("[truncated]"));
}

TEST_CASE("holders are found in another PID namespace") {
  const Arguments apart{"unshare", "--user", "--map-root-user", "--pid", "--fork"};
  SKIP_UNLESS(run(apart + Arguments{"true"}).status == 0, "PID namespaces cannot be made here");
  const auto [shape, cycle] = GENERATE(table<Arguments, Names>({{{"two"}, {"t0", "t1"}},
                                                                {{"two", "inheriting"}, {"t0", "t1"}},
                                                                {{"mixed"}, {"t0", "t1", "t2"}},
                                                                {{"shared"}, {"t0", "t1"}},
                                                                {{"pipe"}, {"t0", "t1"}}}));
  CAPTURE(shape);
  CHECK(Dump(Stuck(apart + Arguments{"stuck"} + shape, Stuck::Until::asleep, User::own)).cycles() == Cycles{cycle});
}

TEST_CASE("stacks refuses what it cannot do, by name") {
  const Stuck program({"stuck", "two"});
  CHECK_THAT(stacktap({"stacks", "-o", "flat", program.id()}).err, Contains("-o json"));
  CHECK_THAT(stacktap({"stacks", "-f", "a.html", program.id()}).err, Contains("text or JSON"));
  CHECK_THAT(stacktap({"stacks", "-d", "1", program.id()}).err, Contains("does not take --duration"));
  SKIP_UNLESS(geteuid() == 0, "it takes root to be another user");
  const Outcome denied = stacktap({"stacks", program.id()}, {.user = User::another});
  CHECK(denied.status == 1);
  CHECK_THAT(denied.err, Contains("another user"));
}

}  // namespace
}  // namespace stacktap::test

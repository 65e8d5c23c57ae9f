// The parts that read waits, without the command around them.
#include <linux/futex.h>
#include <sys/syscall.h>

#include "record/waits/deadlocks.h"
#include "record/waits/file_locks.h"
#include "tests/stacks/stuck.h"
#include "tests/support/property.h"

namespace stacktap::test {
namespace {

TEST_CASE("no deadlock is found in 1,000 looks at a busy program") {
  const Stuck program({"stuck", "busy"}, Stuck::Until::ready, User::own);
  int with_holder = 0;
  for (int looks = 0; looks < 1000; ++looks) {
    WaitFinder finder(WaitFinder::Detail::holders, {program.pid()});
    WaitGraph graph;
    for (const pid_t tid : proc::threads_of(program.pid())) {
      const ThreadLook look = finder.look({program.pid(), tid});
      with_holder += look.holder.tid != 0 ? 1 : 0;
      graph.add(look, finder);
    }
    // With no pause before the second look, which is harder.
    REQUIRE(graph.confirm().empty());
  }
  CHECK(with_holder > 1000);
}

TEST_CASE("a cycle that is gone at the second look is no deadlock") {
  const Stuck program({"stuck", "timed"}, Stuck::Until::asleep, User::own);
  WaitFinder finder(WaitFinder::Detail::holders);
  WaitGraph graph;
  for (const pid_t tid : proc::threads_of(program.pid())) {
    ThreadLook look = finder.look({program.pid(), tid});
    look.wait.is_timed = false;
    graph.add(look, finder);
  }
  CHECK(graph.has_suspects());
  CHECK(graph.confirm().empty());
}

TEST_CASE("any memory around a futex gives a holder that can be a thread") {
  check_property([] {
    constexpr std::array<std::uint32_t, 10> kWords{0, 0, 0, 0, 1, 2, 3, 128, 4321, ~0U};
    std::vector<std::uint32_t> words(1024);
    for (std::size_t i = 0; i < 32; ++i) words[i] = kWords.at(pick(kWords.size()));
    const Fd file = Fd::holding({reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]});
    RemoteMemory memory(file);
    const Address address = 4 * pick(16);
    const std::uint64_t operation = (pick(2) == 0 ? FUTEX_WAIT : FUTEX_WAIT_BITSET) | FUTEX_PRIVATE_FLAG * pick(2);
    const auto wait = read_futex_wait({SYS_futex, {address, operation, words[address / 4], pick(2)}, 8192}, memory);
    RC_ASSERT(wait.has_value());
    RC_ASSERT(wait->holder >= 0 && wait->holder <= 1 << 22);
    RC_ASSERT(address - wait->address <= 12U);
  });
}

TEST_CASE("the kernel's lists of file locks are read, and junk in them is passed over") {
  const std::string text =
      "1: POSIX  ADVISORY  WRITE 412 08:01:5678 10 19\n1: -> POSIX  ADVISORY  WRITE 413 08:01:5678 0 EOF\n"
      "lock:\t2: FLOCK  ADVISORY  READ 9 00:1a:5678 0 EOF\n3: LEASE  ACTIVE    READ 7 08:01:1 0 EOF\n";
  const std::vector<FileLock> locks = parse_file_locks(text);
  REQUIRE(locks.size() == 2);
  CHECK((locks[0].taken_by == 412 && locks[0].is_exclusive && locks[1].last == UINT64_MAX));
  CHECK(locks[0].conflicts_with({FileLock::Kind::open_file, false, 19, 30, 5678}));
  CHECK(!locks[0].conflicts_with({FileLock::Kind::posix, true, 20, 30, 5678}));
  CHECK(!locks[0].conflicts_with(locks[1]));
  CHECK(!locks[1].conflicts_with(locks[1]));
  check_property([&] {
    std::string damaged = text.substr(pick(text.size()));
    damaged[pick(damaged.size())] = *rc::gen::element(' ', '\n', ':', '9', '\0');
    RC_ASSERT(parse_file_locks(damaged).size() <= 2U);
  });
}

}  // namespace
}  // namespace stacktap::test

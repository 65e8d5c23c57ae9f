// The rules and the instructions of aarch64.
#include <catch2/catch.hpp>

#include "core/arch/native/code_patterns.h"
#include "core/arch/native/system_call_site.h"
#include "tests/agent/array_target.h"

namespace stacktap::unwind {
namespace {

bool reaches_root_with_link(ArrayTarget& target, Address pc, Address link, Address fp) {
  Registers registers = Registers::of_frame(pc, word(0), fp);
  registers.values[Registers::kReturnAddress] = link;
  registers.known = Registers::kAll;
  return Walk(target, registers, true).run();
}

TEST_CASE("a return address is found in the link register, and at either end of a frame") {
  ArrayTarget target{{0xbad, 0xbad, word(7), kKeepsFp + 4, 0xbad, 0xbad, 0xbad, 0, kRoot + 4}};
  CHECK(reaches_root_with_link(target, kKeepsLink, kRecordAtBottom + 4, word(2)));
  CHECK(target.seen == Addresses{kKeepsLink, kRecordAtBottom + 3, kKeepsFp + 3, kRoot + 3});
  CHECK_FALSE(target.guessed);

  CHECK_FALSE(target.reaches_root(kKeepsLink, word(2)));
  CHECK_FALSE(reaches_root_with_link(target, kKeepsLink, kKeepsLink + 4, word(2)));
}

TEST_CASE("after a guess, the caller's rule gives its stack pointer") {
  const Addresses caller{0, kLeaf + 4, 0xbad, 0xbad, kRoot + 4};
  for (const Addresses& leaf :
       {Addresses{}, Addresses{0xbad, 0xbad}, Addresses{word(4), kRecordAtBottom + 4, 0xbad, 0xbad}}) {
    ArrayTarget target{leaf};
    target.stack.insert(target.stack.end(), caller.begin(), caller.end());
    CHECK(reaches_root_with_link(target, kNoCfi, kRecordAtBottom + 4, word(leaf.size() % 4)));
    CHECK(target.seen == Addresses{kNoCfi, kRecordAtBottom + 3, kLeaf + 3, kRoot + 3});
  }
}

TEST_CASE("calls are told from other instructions") {
  const auto ending = [](std::uint64_t instruction) { return instruction << 32U; };
  CHECK(direct_call_target(ending(0x97ff'fffe), 0x1004) == 0xff8);  // bl .-8
  CHECK(ends_with_call(ending(0xd63f'0060)));                       // blr x3
  CHECK(ends_with_call(ending(0xd73f'0864)));                       // blraa x3, x4
  CHECK_FALSE(ends_with_call(ending(0xd61f'0220)));                 // br x17
  CHECK_FALSE(ends_with_call(ending(0x17ff'fffe)));                 // b .-8
  CHECK_FALSE(ends_with_call(ending(0xd65f'03c0)));                 // ret
}

TEST_CASE("the code before a system call gives its number, unless that comes from a register") {
  const auto number_in = [](std::uint32_t first, std::uint32_t second) {
    std::array<std::uint32_t, sizeof(SystemCallSite) / 4> words{};
    std::ranges::copy(std::array{first, second, a64::kSystemCall}, words.end() - 3);
    return system_call_number(std::bit_cast<SystemCallSite>(words)).value_or(-1);
  };
  CHECK(number_in(0xd280'1b88, 0x9100'03e1) == 220);  // mov x8, #220; mov x1, sp
  CHECK(number_in(0xd280'1b88, 0x2a00'03e8) == -1);   // mov x8, #220; mov w8, w0
}

}  // namespace
}  // namespace stacktap::unwind

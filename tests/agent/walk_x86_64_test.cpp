// The rules and the instructions of x86-64.
#include <catch2/catch.hpp>

#include "core/arch/native/code_patterns.h"
#include "tests/agent/array_target.h"

namespace stacktap::unwind {
namespace {

TEST_CASE("a walk follows each kind of rule, and names callers by their calls") {
  ArrayTarget target{
      {kSavesFp + 9, 0xbad, word(5), kKeepsFp + 9, 0xbad, word(8), kRealigns + 9, word(11), 0xbad, 0xbad, kRoot + 9}};
  CHECK(target.reaches_root(kLeaf, 0xbad));
  CHECK(target.seen == Addresses{kLeaf, kSavesFp + 8, kKeepsFp + 8, kRealigns + 8, kRoot + 8});
  CHECK_FALSE(target.guessed);
}

TEST_CASE("a CFA can be loaded from the stack") {
  const ArrayTarget target{{0, word(3), 0, kRoot}};
  Frame frame{kLeaf, word(0), 77};
  CHECK(step({.offset = 8, .addend = 8, .kind = RuleKind::sp_deref}, frame,
             [&](Address address, Address& value) { return target.read_stack(address, value); }));
  CHECK(Addresses{frame.pc, frame.sp, frame.fp} == Addresses{kRoot, word(4), 77});
}

TEST_CASE("a stub has its return address on top of the stack") {
  ArrayTarget stub{{kRoot + 1}};
  CHECK(stub.reaches_root(kNoCfi));
  CHECK(stub.guessed);
}

TEST_CASE("calls are told from other instructions") {
  const auto is_call = [](std::initializer_list<std::uint8_t> instruction) {
    std::uint64_t code = 0x9090'9090'9090'9090;
    for (const std::uint64_t byte : instruction) code = code >> 8U | byte << 56U;
    return ends_with_call(code);
  };
  CHECK(is_call({0xe8, 1, 2, 3, 4}));              // call rel32
  CHECK(is_call({0xff, 0xd0}));                    // call *%rax
  CHECK(is_call({0x41, 0xff, 0x14, 0x24}));        // call *(%r12)
  CHECK(is_call({0xff, 0x50, 0x18}));              // call *0x18(%rax)
  CHECK(is_call({0xff, 0x15, 1, 2, 3, 4}));        // call *disp32(%rip)
  CHECK(is_call({0xff, 0x94, 0x24, 1, 2, 3, 4}));  // call *disp32(%rsp)
  CHECK(is_call({0xff, 0x14, 0xc5, 1, 2, 3, 4}));  // call *table(,%rax,8)
  CHECK_FALSE(is_call({0xe9, 1, 2, 3, 4}));        // jmp rel32
  CHECK_FALSE(is_call({0xff, 0xe0}));              // jmp *%rax
  CHECK_FALSE(is_call({0xff, 0xd0, 0x90}));
}

}  // namespace
}  // namespace stacktap::unwind

// A target for walks, whose stack is an array.
#pragma once

#include <map>
#include <vector>

#include "core/unwind/walk.h"

namespace stacktap::unwind {

using Addresses = std::vector<Address>;

constexpr Address word(Address index) { return 0x7000 + index * kWord; }

// Functions of 0x100 bytes, each with one rule.
constexpr Address kLeaf = 0x100;
constexpr Address kSavesFp = 0x200;
constexpr Address kKeepsFp = 0x300;
constexpr Address kRealigns = 0x400;
constexpr Address kReturnsFromSignal = 0x500;
constexpr Address kRoot = 0x600;
constexpr Address kNoCfi = 0x700;
constexpr Address kJit = 0x800;
constexpr Address kComplex = 0x900;
constexpr Address kKeepsLink = 0xa00;
constexpr Address kRecordAtBottom = 0xb00;

constexpr std::int8_t kAtTop = kFramePointerRule.addend;

struct ArrayTarget {
  Addresses stack;
  Addresses seen{};
  bool guessed = false;

  static FrameInfo frame_at(Address address, bool /*interrupted*/) {
    static const std::map<Address, FrameRule> rules{
        {kLeaf, {.offset = 8, .addend = kAtTop, .kind = RuleKind::sp_offset}},
        {kSavesFp, {.offset = 24, .fp_slot = -16, .addend = kAtTop, .kind = RuleKind::sp_offset}},
        {kKeepsFp, kFramePointerRule},
        {kRealigns, {.offset = -8, .fp_slot = FrameRule::kAtFramePointer, .kind = RuleKind::fp_deref}},
        {kReturnsFromSignal, {.kind = RuleKind::signal}},
        {kRoot, {.kind = RuleKind::root}},
        {kNoCfi, {.kind = RuleKind::no_cfi}},
        {kJit, {.kind = RuleKind::generated}},
        {kComplex, {.kind = RuleKind::complex}},
        {kKeepsLink, {.offset = 16, .kind = RuleKind::link}},
        {kRecordAtBottom, {.offset = 32, .fp_slot = -32, .addend = 1, .kind = RuleKind::sp_offset}}};
    const auto found = rules.find(address & ~Address{0xff});
    return {found == rules.end() ? FrameRule{.kind = RuleKind::not_code} : found->second};
  }
  bool read_stack(Address address, Address& value) const {
    const Address index = (address - word(0)) / kWord;
    if (index >= stack.size()) return false;
    value = stack[index];
    return true;
  }
  /// A complex frame here keeps its return address on the stack, and its caller's stack pointer above that.
  bool step_uncached(Address address, Registers& registers) const {
    return frame_at(address, true).rule.kind == RuleKind::complex &&
           read_stack(registers.sp(), registers.values[Registers::kProgramCounter]) &&
           read_stack(registers.sp() + kWord, registers.values[Registers::kStackPointer]);
  }
  static bool is_return_address(Address address) {
    return (address >= kLeaf && address < kNoCfi) || address / 0x100 == kRecordAtBottom / 0x100;
  }
  static bool is_first_frame(Address sp) { return sp == word(1000); }
  void begin_guessing() { guessed = true; }
  void add(FrameInfo /*info*/, Address address, Address /*sp*/) { seen.push_back(address); }

  bool reaches_root(Address pc, Address fp = 0, Address sp = word(0)) {
    return Walk(*this, Registers::of_frame(pc, sp, fp), true).run();
  }
};

}  // namespace stacktap::unwind

// How to get from a frame to its caller, as plain data.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "core/arch/native/registers.h"

namespace stacktap::unwind {

/// The CFA is the caller's stack pointer. The return address lies at `return_slot`.
enum class RuleKind : std::uint8_t {
  sp_offset,  ///< CFA = sp + offset
  fp_offset,  ///< CFA = fp + offset
  sp_deref,   ///< CFA = *(sp + offset) + addend
  fp_deref,   ///< CFA = *(fp + offset) + addend
  signal,     ///< The frame of a signal: the interrupted registers are on the stack.
  root,       ///< It has no caller.
  complex,    ///< Only libunwind can step it.
  runtime,    ///< Only the runtime that the code belongs to can step it.
  managed,    ///< Code of a virtual machine, whose walker takes a whole run of frames, and names them.
  no_cfi,     ///< Code in a module that the unwind table does not cover.
  generated,  ///< Outside every module.
  not_code,   ///< No program was ever at this address.
  link,       ///< CFA = sp + offset, and the return address is still in the link register.
};

struct FrameRule {
  /// `fp_slot` for a frame that leaves the frame pointer alone, and for one that saved it where it now points.
  static constexpr std::int16_t kUnchanged = 0;
  static constexpr std::int16_t kAtFramePointer = 1;

  std::int32_t offset = 0;
  std::int16_t fp_slot = kUnchanged;  ///< Otherwise where the caller's frame pointer is, from the CFA.
  std::int8_t addend = 0;  ///< With a link register no rule loads its CFA, and this places the return address.
  RuleKind kind = RuleKind::complex;

  friend bool operator==(const FrameRule&, const FrameRule&) = default;
};
static_assert(std::is_trivially_copyable_v<FrameRule> && sizeof(FrameRule) == 8);

struct Frame {
  Address pc;
  Address sp;
  Address fp;
};

/// Of a step that no plain rule takes.
enum class Outcome : std::uint8_t { stepped, root, lost };

/// In the epilogue of a realigned frame, GCC's CFI still says that the caller's frame pointer is where the frame
/// pointer points, after it was restored. By then it points out of the frame.
[[nodiscard]] constexpr bool points_into_frame(Address fp, Address sp, Address cfa) noexcept {
  return fp - sp < cfa - sp;
}

/// Where the return address is, by a rule of the first four kinds. With a link register, GCC saves it near the bottom
/// of a frame and Clang near the top. So `addend` counts words down from the CFA, or else up from the rule's register.
[[nodiscard, gnu::always_inline]] constexpr Address return_slot(FrameRule rule, Address cfa) noexcept {
  if (!kHasLinkRegister) return cfa - kWord;
  return (rule.addend < 0 ? cfa : cfa - static_cast<Address>(rule.offset)) + static_cast<Address>(rule.addend) * kWord;
}

/// Whether the frame has its caller's frame pointer just below its return address, as one in their chain has.
[[nodiscard]] constexpr bool has_frame_record(FrameRule rule) noexcept {
  return rule.fp_slot < 0 && return_slot(rule, 0) == static_cast<Address>(rule.fp_slot) + kWord;
}

template <class ReadWord>
[[nodiscard]] bool read_signal_frame(Address sp, Registers& registers, ReadWord read_word) {
  registers.known = Registers::kAll;
  for (unsigned i = 0; i < Registers::kCount; ++i) {
    if (!read_word(signal_frame_slot(sp, i), registers.values[i])) return false;
  }
  return true;
}

/// Moves `frame` to its caller by a rule of the first four kinds. False if that leads nowhere.
/// `read_word(address, value)` is a bounds-checked load in the agent, and an array in tests.
template <class ReadWord>
[[nodiscard, gnu::always_inline]] inline bool step(FrameRule rule, Frame& frame, ReadWord read_word) {
  Address cfa = frame.sp + static_cast<Address>(rule.offset);
  if (rule.kind != RuleKind::sp_offset) [[unlikely]] {
    if (rule.kind != RuleKind::sp_deref) cfa = frame.fp + static_cast<Address>(rule.offset);
    if (rule.kind != RuleKind::fp_offset) {
      if (!read_word(cfa, cfa)) return false;
      cfa += static_cast<Address>(rule.addend);
    }
  }
  if (cfa <= frame.sp || !read_word(return_slot(rule, cfa), frame.pc)) return false;
  frame.pc = without_signature(frame.pc);
  const Address own_sp = std::exchange(frame.sp, cfa);
  if (rule.fp_slot == FrameRule::kUnchanged) return true;
  if (rule.fp_slot == FrameRule::kAtFramePointer) [[unlikely]] {
    return !points_into_frame(frame.fp, own_sp, cfa) || read_word(frame.fp, frame.fp);
  }
  return read_word(cfa + static_cast<Address>(rule.fp_slot), frame.fp);
}

/// The rule of a function that keeps a frame pointer.
inline constexpr FrameRule kFramePointerRule{
    .offset = 2 * kWord, .fp_slot = -16, .addend = kHasLinkRegister ? -1 : 0, .kind = RuleKind::fp_offset};

/// The rule at a function's first instruction.
inline constexpr FrameRule kRuleAtEntry =
    kHasLinkRegister ? FrameRule{.kind = RuleKind::link} : FrameRule{.offset = kWord, .kind = RuleKind::sp_offset};

}  // namespace stacktap::unwind

// Decodes an x86-64 instruction, as far as it matters to the stack and to the flow of control.
#pragma once

#include <array>
#include <cstdint>

namespace stacktap::unwind {

struct Instruction {
  enum class Kind : std::uint8_t {
    other,
    padding,
    trap,  ///< Nothing runs after it. Bytes that are no instruction count as one too.
    ret,
    call,  ///< This and the next two go `amount` bytes on from their end.
    jump,
    branch,
    indirect_call,
    indirect_jump,
    load_case,   ///< Reads an entry of a jump table, so the next indirect jump stays in the function.
    table_jump,  ///< Both in one.
    move_sp,     ///< sp += amount
    push_fp,
    pop_fp,
    leave,
    fp_from_sp,  ///< fp = sp + amount
    sp_from_fp,  ///< sp = fp + amount
    lose_sp,     ///< Any other write to the stack pointer.
  };

  Kind kind = Kind::trap;
  std::uint8_t length = 1;
  std::int32_t amount = 0;
};

/// What a thread does when it runs one instruction under the trap flag.
struct StepEffect {
  enum class Flow : std::uint8_t {
    unsafe,       ///< It could show or keep the flag, lose the trap, or move the thread's storage.
    next,         ///< This and the next two may go on at their end.
    repeats,      ///< It traps after each turn.
    conditional,  ///< This and the next go `distance` bytes on from their end.
    direct,
    indirect,
  };

  Flow flow = Flow::unsafe;
  std::uint8_t length = 1;
  std::int32_t distance = 0;
};

inline constexpr std::size_t kLongestInstruction = 15;

/// More than the longest instruction, so that no prefix can lead out of it.
using InstructionBytes = std::array<std::uint8_t, 32>;

[[nodiscard]] Instruction decode_instruction(const InstructionBytes& code) noexcept;
[[nodiscard]] StepEffect decode_step(const InstructionBytes& code) noexcept;

/// The stack pointer is a multiple of this before a call.
inline constexpr std::int64_t kCallAlignment = 16;

/// Whether `code`, four bytes as loaded from memory, ends with the `add` that makes an address of an entry of a jump
/// table.
[[nodiscard]] constexpr bool ends_with_sum_of_registers(std::uint32_t code) noexcept {
  return (code >> 8U & 0xc0'fff8U) == 0xc0'0148;
}

/// Whether `code`, eight bytes as loaded from memory, ends as musl's `clone` starts a thread:
/// `xor %ebp,%ebp; pop %rdi; call *%r9`.
[[nodiscard]] constexpr bool ends_with_thread_start(std::uint64_t code) noexcept {
  return code >> 16U == 0xd1ff'415f'ed31;
}

}  // namespace stacktap::unwind

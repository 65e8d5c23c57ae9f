// The frames and the instructions that HotSpot generates on x86-64.
#pragma once

#include <array>
#include <cstdint>

#include "core/arch/native/registers.h"
#include "core/arch/x86_code/instruction.h"

namespace stacktap::runtimes::hotspot {

/// How far below its frame pointer an interpreted frame keeps these.
inline constexpr unwind::Address kCallersSpSlot = 1 * unwind::kWord;
inline constexpr unwind::Address kMethodSlot = 3 * unwind::kWord;
inline constexpr unwind::Address kPoolCacheSlot = 6 * unwind::kWord;
inline constexpr unwind::Address kBytecodeSlot = 8 * unwind::kWord;
inline constexpr unwind::Address kSmallestInterpretedFrame = 9 * unwind::kWord;

/// DWARF numbers. The first three hold these values on the way into an interpreted method.
inline constexpr std::uint8_t kReturnRegister = 0;      // rax
inline constexpr std::uint8_t kMethodRegister = 3;      // rbx
inline constexpr std::uint8_t kCallersSpRegister = 13;  // r13
inline constexpr std::uint8_t kBytecodeRegister = 13;
inline constexpr std::uint8_t kNoRegister = unwind::Registers::kStackPointer;

/// `push %rbp; mov %rsp,%rbp`, as loaded from memory.
inline constexpr std::uint32_t kEnter = 0xec8b'4855;
inline constexpr std::uint8_t kLeave = 0xc9;
inline constexpr std::uint8_t kReturn = 0xc3;

/// Of the register that an instruction has as `low`, with a bit of its REX prefix as `high`.
[[nodiscard]] constexpr std::uint8_t dwarf_number(unsigned low, bool high) noexcept {
  constexpr std::array<std::uint8_t, 8> kFirstEight{0, 2, 1, 3, 7, 6, 4, 5};
  return high ? static_cast<std::uint8_t>(8 + low % 8) : kFirstEight[low % 8];
}

/// The register that `code` pops, or `kNoRegister`.
[[nodiscard]] constexpr std::uint8_t popped_register(const unwind::InstructionBytes& code) noexcept {
  const bool high = code[0] == 0x41;
  const unsigned opcode = code[high ? 1 : 0];
  return (opcode & 0xf8U) == 0x58 ? dwarf_number(opcode, high) : kNoRegister;
}

/// The register that `code` moves to the stack pointer, or `kNoRegister`.
[[nodiscard]] constexpr std::uint8_t register_moved_to_sp(const unwind::InstructionBytes& code) noexcept {
  const bool moves = (code[0] | 1U) == 0x49 && code[1] == 0x8b && (code[2] & 0xf8U) == 0xe0;
  return moves ? dwarf_number(code[2], code[0] == 0x49) : kNoRegister;
}

/// Compiled code calls a stub as `movabs $target,%r10; call *%r10`. The target lies this far before the return address.
inline constexpr unwind::Address kFarCallTarget = 11;
[[nodiscard]] constexpr bool ends_with_far_call(std::uint64_t code) noexcept { return code >> 40U == 0xd2'ff41; }

}  // namespace stacktap::runtimes::hotspot

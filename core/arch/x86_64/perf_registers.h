// The user's registers in a perf event's sample.
#pragma once

#include <asm/perf_regs.h>

#include <bit>
#include <span>

#include "core/arch/native/registers.h"

namespace stacktap {

/// perf's number for each DWARF register.
inline constexpr std::array<unsigned, unwind::Registers::kCount> kPerfRegisters{
    PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,  PERF_REG_X86_SI,  PERF_REG_X86_DI,
    PERF_REG_X86_BP,  PERF_REG_X86_SP,  PERF_REG_X86_R8,  PERF_REG_X86_R9,  PERF_REG_X86_R10, PERF_REG_X86_R11,
    PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15, PERF_REG_X86_IP};

inline constexpr std::uint64_t kPerfRegisterMask = [] {
  std::uint64_t mask = 0;
  for (const unsigned number : kPerfRegisters) mask |= std::uint64_t{1} << number;
  return mask;
}();

/// `words` are in the order of perf's numbers.
[[nodiscard]] inline unwind::Registers registers_of_sample(std::span<const std::uint64_t> words) noexcept {
  unwind::Registers registers{.known = unwind::Registers::kAll};
  for (unsigned i = 0; i < unwind::Registers::kCount; ++i)
    registers.values[i] = words[std::popcount(kPerfRegisterMask & ((std::uint64_t{1} << kPerfRegisters[i]) - 1))];
  return registers;
}

/// The fewest that a walk starts from.
inline constexpr std::uint64_t kPerfFrameMask = 1U << PERF_REG_X86_BP | 1U << PERF_REG_X86_SP | 1U << PERF_REG_X86_IP;

[[nodiscard]] inline unwind::Registers frame_of_sample(std::span<const std::uint64_t> words) noexcept {
  return unwind::Registers::of_frame(words[2], words[1], words[0]);
}

/// A thread has so many debug registers.
inline constexpr std::size_t kHardwareBreakpoints = 4;

/// Of the registers that a function leaves as it found them.
[[nodiscard]] inline std::uint64_t hash_of_saved_registers(const unwind::Registers& registers) noexcept {
  constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  std::uint64_t hash = 0;
  for (const unsigned number : {3, 6, 12, 13, 14, 15})
    hash = std::rotl(hash * kOddMultiplier, 31) ^ registers.values[number];
  return hash;
}

/// For a thread that is in the kernel: whether a system call took it there. That instruction copies the pc to rcx.
[[nodiscard]] inline bool entered_by_system_call(const unwind::Registers& registers) noexcept {
  constexpr unsigned kRcx = 2;
  return registers.values[kRcx] == registers.pc();
}

}  // namespace stacktap

// The user's registers in a perf event's sample.
#pragma once

#include <asm/perf_regs.h>

#include <algorithm>
#include <bit>
#include <span>

#include "core/arch/native/registers.h"

namespace stacktap {

// perf numbers the registers as DWARF does.
static_assert(PERF_REG_ARM64_PC == unwind::Registers::kProgramCounter);
inline constexpr std::uint64_t kPerfRegisterMask = unwind::Registers::kAll;

/// `words` are in the order of perf's numbers.
[[nodiscard]] inline unwind::Registers registers_of_sample(std::span<const std::uint64_t> words) noexcept {
  unwind::Registers registers{.known = unwind::Registers::kAll};
  std::copy_n(words.begin(), registers.values.size(), registers.values.begin());
  return registers;
}

/// The fewest that a walk starts from.
inline constexpr std::uint64_t kPerfFrameMask = unwind::Registers::kFrame | std::uint64_t{1} << PERF_REG_ARM64_LR;

[[nodiscard]] inline unwind::Registers frame_of_sample(std::span<const std::uint64_t> words) noexcept {
  unwind::Registers registers{.known = kPerfFrameMask};
  std::copy_n(words.begin(), std::popcount(kPerfFrameMask), &registers.values[unwind::Registers::kFramePointer]);
  return registers;
}

/// Every CPU has at least so many.
inline constexpr std::size_t kHardwareBreakpoints = 2;

/// Of the registers that a function leaves as it found them.
[[nodiscard]] inline std::uint64_t hash_of_saved_registers(const unwind::Registers& registers) noexcept {
  constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  std::uint64_t hash = 0;
  for (unsigned number = 19; number <= unwind::Registers::kFramePointer; ++number)
    hash = std::rotl(hash * kOddMultiplier, 31) ^ registers.values[number];
  return hash;
}

/// For a thread that is in the kernel: whether a system call may have taken it there. Only its code tells, by
/// `is_surely_no_call`.
[[nodiscard]] inline bool entered_by_system_call(const unwind::Registers& /*registers*/) noexcept { return true; }

}  // namespace stacktap

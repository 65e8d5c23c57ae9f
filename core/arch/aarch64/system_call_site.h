// Which system call a place in aarch64 code makes, for when its registers are gone.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/arch/arm_code/instruction.h"

namespace stacktap {

/// The bytes that end with an `svc` instruction.
using SystemCallSite = std::array<std::uint8_t, 12 * a64::kSize>;

/// The instruction that is `distance` before the last.
[[nodiscard]] constexpr a64::Word instruction_before(const SystemCallSite& code, std::size_t distance) noexcept {
  return a64::word_at(code, code.size() - (distance + 1) * a64::kSize);
}

/// For a place at which a thread was in the kernel, and whose registers did not tell why.
[[nodiscard]] constexpr bool is_surely_no_call(const SystemCallSite& code) noexcept {
  return instruction_before(code, 0) != a64::kSystemCall;
}

/// The constant that the code plainly loads as the call's number; nullopt if there is none, as in `syscall(2)`.
[[nodiscard]] constexpr std::optional<int> system_call_number(const SystemCallSite& code) noexcept {
  constexpr unsigned kNumberRegister = 8;
  if (is_surely_no_call(code)) return std::nullopt;
  for (std::size_t distance = 1; distance < code.size() / a64::kSize; ++distance) {
    const a64::Word word = instruction_before(code, distance);
    if ((word & 0x7fe0'001f) == (0x5280'0000 | kNumberRegister)) return word >> 5U & 0xffffU;  // mov
    const bool ends_block = word == a64::kSystemCall || a64::is_return(word) || a64::is_direct_jump(word) ||
                            a64::is_direct_call(word) || a64::is_indirect_call(word);
    if (ends_block || (a64::result_register(word) == kNumberRegister && !a64::branch_target(word, 0))) break;
  }
  return std::nullopt;
}

}  // namespace stacktap

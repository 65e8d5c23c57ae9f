// Which system call a place in x86-64 code makes. Its number is in no register once it has returned.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace stacktap {

/// The bytes that end with a `syscall` instruction.
using SystemCallSite = std::array<std::uint8_t, 24>;

/// For a place at which a thread was in the kernel, and whose registers did not tell why. Here they always do.
[[nodiscard]] constexpr bool is_surely_no_call(const SystemCallSite& /*code*/) noexcept { return false; }

/// The constant that the code plainly loads as the call's number; nullopt if there is none, as in `syscall(2)`.
[[nodiscard]] constexpr std::optional<int> system_call_number(const SystemCallSite& code) noexcept {
  constexpr std::size_t kEnd = SystemCallSite().size() - 2;
  const auto has = [&](std::size_t at, std::uint8_t first, std::uint8_t second) {
    return code[at] == first && code[at + 1] == second;
  };
  if (!has(kEnd, 0x0f, 0x05)) return std::nullopt;
  for (std::size_t at = kEnd - 1; at-- > 0;) {
    if (has(at, 0x31, 0xc0) && (at == 0 || code[at - 1] != 0x45)) return 0;  // xor %eax,%eax
    if (code[at] == 0xb8 && at + 5 <= kEnd && has(at + 3, 0, 0) && code[at + 2] < 4) {
      if (at > 0 && code[at - 1] == 0x41) continue;  // To r8d.
      return code[at + 1] | code[at + 2] << 8U;
    }
    const bool moves_to_rax =
        (code[at] == 0x89 && (code[at + 1] & 0xc7U) == 0xc0) || (code[at] == 0x8b && (code[at + 1] & 0x38U) == 0);
    const bool to_r8 = at > 0 && (code[at - 1] & 0xf0U) == 0x40 && (code[at - 1] & (code[at] == 0x89 ? 1U : 4U)) != 0;
    const bool ends_block = code[at] == 0xc3 || code[at] == 0xe8 || code[at] == 0xe9 || code[at] == 0xeb;
    if ((moves_to_rax && !to_r8) || ends_block || has(at, 0x0f, 0x05)) break;
  }
  return std::nullopt;
}

}  // namespace stacktap

// What the walk knows of the x86-64 code that Go's compiler and runtime have.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace stacktap::unwind {

/// The register that holds the running goroutine in Go code: r14.
inline constexpr unsigned kGoroutineRegister = 14;

/// Whether `code` starts with the `mov %rbp,N(%rsp)` of a prologue before Go 1.21, so that the slot is not yet filled.
[[nodiscard]] constexpr bool is_about_to_save_fp(std::uint32_t code) noexcept {
  return code == 0x242c'8948 || code == 0x246c'8948 || code == 0x24ac'8948;
}

/// Whether `code` starts with `mov %rsp,%rbp`, as the functions that call the vDSO do in Go 1.13.
[[nodiscard]] constexpr bool copies_sp_to_fp(std::uint32_t code) noexcept { return (code & 0xff'ffffU) == 0xe5'8948; }

/// Whether `code` starts with a `lea` of an address that four more bytes give as a distance from its end.
[[nodiscard]] constexpr bool is_lea_from_pc(std::uint32_t code) noexcept { return (code & 0xc7'fffbU) == 0x05'8d48; }

/// How `asmcgocall` finds its own stack pointer again after a call.
struct WayBack {
  std::uint8_t slot;  ///< From the stack pointer.
  /// The slot holds a distance from the top of a goroutine's stack, and the next holds the goroutine. Else it holds
  /// the stack pointer.
  bool is_depth;
};

/// From the code after the call, since the slots have moved between versions.
[[nodiscard]] constexpr std::optional<WayBack> way_back_in(const std::array<std::uint8_t, 32>& code) noexcept {
  for (std::size_t at = 0; at + 5 <= code.size(); ++at) {
    // mov N(%rsp),%rsi at once, or sub N(%rsp),%rsi a little later.
    if (code[at] != 0x48 || code[at + 1] != (at == 0 ? 0x8b : 0x2b) || code[at + 3] != 0x24) continue;
    if (code[at + 2] == 0x34) return WayBack{0, at != 0};
    if (code[at + 2] == 0x74) return WayBack{code[at + 4], at != 0};
  }
  return std::nullopt;
}

}  // namespace stacktap::unwind

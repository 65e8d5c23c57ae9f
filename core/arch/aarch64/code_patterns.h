// What a few bytes of aarch64 code say where there is no CFI.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/arch/arm_code/instruction.h"

namespace stacktap::unwind {

/// Whether `code`, eight bytes as loaded from memory, ends with a call.
[[nodiscard]] constexpr bool ends_with_call(std::uint64_t code) noexcept {
  return a64::is_direct_call(code >> 32U) || a64::is_indirect_call(code >> 32U);
}

/// Where the direct call goes that `code`, the eight bytes before `end`, ends with; 0 if it ends with none.
[[nodiscard]] constexpr std::uint64_t direct_call_target(std::uint64_t code, std::uint64_t end) noexcept {
  return a64::is_direct_call(code >> 32U) ? a64::direct_target(code >> 32U, end - a64::kSize) : 0;
}

/// A branch to a function's cold part. Compilers split off none here.
[[nodiscard]] constexpr std::uint64_t far_branch_target(std::uint64_t /*code*/, std::uint64_t /*end*/) noexcept {
  return 0;
}

/// No call names a slot.
[[nodiscard]] constexpr std::uint64_t slot_of_call(std::uint64_t /*code*/, std::uint64_t /*end*/) noexcept { return 0; }

using Stub = std::array<std::uint8_t, 16>;
using a64::slot_of_stub;

/// Whether a function's `code` has a jump that may leave it.
[[nodiscard]] constexpr bool may_jump_out(std::span<const std::uint8_t> code) noexcept {
  for (std::size_t at = 0; at + a64::kSize <= code.size(); at += a64::kSize) {
    const a64::Word word = a64::word_at(code, at);
    if (a64::is_indirect_jump(word) || a64::branch_target(word, at).value_or(0) >= code.size()) return true;
  }
  return false;
}

/// What a signal handler returns to: `mov x8, #SYS_rt_sigreturn`, and then `svc #0`.
using SignalReturn = std::array<std::uint8_t, 8>;
inline constexpr SignalReturn kSignalReturn{0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4};
inline constexpr unsigned kSignalReturnCall = 4;

/// The locals lie above the frame pointer, so a search for that has none to skip.
using Prologue = std::array<std::uint8_t, a64::kSize>;
[[nodiscard]] constexpr std::uint64_t size_of_locals(const Prologue& /*code*/) noexcept { return 0; }

inline constexpr unsigned kLazyStubSize = 2 * a64::kSize;

/// Whether `code` is where a PLT slot points before it is bound: the PLT's header, which pushes x16 and x30.
[[nodiscard]] constexpr bool starts_lazy_binding(const std::uint8_t* code) noexcept {
  return a64::word_at(code, a64::word_at(code, 0) == a64::kCallTarget ? a64::kSize : 0) == 0xa9bf'7bf0;
}

enum class Reference : std::uint8_t { jump, address };

/// Calls `visit(target)` for each jump in `code`, or each address that it makes of an `adrp` and an `add`.
template <class Visit>
void for_each_reference(std::span<const std::uint8_t> code, std::uint64_t start, Reference kind, Visit visit) {
  std::array<std::uint64_t, 32> pages{};
  for (std::size_t at = 0; at + a64::kSize <= code.size(); at += a64::kSize) {
    const a64::Word word = a64::word_at(code, at);
    if (kind == Reference::jump) {
      if (const auto target = a64::branch_target(word, start + at)) visit(*target);
    } else if (const auto page = a64::loaded_page(word, start + at)) {
      pages[a64::result_register(word)] = *page;
    } else if (const auto offset = a64::added_offset(word); offset && pages[a64::base_register(word)] != 0) {
      visit(pages[a64::base_register(word)] + *offset);
    }
  }
}

/// Whether a function's `code` signs its return address, which then cannot be replaced.
[[nodiscard]] constexpr bool signs_return_address(std::span<const std::uint8_t> code) noexcept {
  for (std::size_t at = 0; at + a64::kSize <= code.size(); at += a64::kSize) {
    if ((a64::word_at(code, at) & ~0x40U) == 0xd503'233f) return true;  // paciasp, pacibsp
  }
  return false;
}

}  // namespace stacktap::unwind

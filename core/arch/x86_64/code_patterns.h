// What a few bytes of x86-64 code say where there is no CFI.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace stacktap::unwind {

/// Whether `code`, eight bytes as loaded from memory, ends with a call.
[[nodiscard]] constexpr bool ends_with_call(std::uint64_t code) noexcept {
  const auto from_end = [code](unsigned distance) { return static_cast<std::uint8_t>(code >> (64 - 8 * distance)); };
  if (from_end(5) == 0xe8) return true;
  // Indirect: 0xff, then a ModRM byte with 2 in its middle field, then what that byte calls for.
  for (const unsigned length : {2U, 3U, 4U, 6U, 7U}) {
    const std::uint8_t modrm = from_end(length - 1);
    if (from_end(length) != 0xff || (modrm >> 3U & 7U) != 2) continue;
    const unsigned mode = modrm >> 6U;
    const unsigned operand = modrm & 7U;
    const unsigned index_byte = mode != 3 && operand == 4 ? 1 : 0;
    const unsigned base = index_byte != 0 && length > 2 ? from_end(length - 2) & 7U : operand;
    const bool long_displacement = mode == 2 || (mode == 0 && base == 5);
    const unsigned displacement = long_displacement ? 4 : static_cast<unsigned>(mode == 1);
    if (length == 2 + index_byte + displacement) return true;
  }
  return false;
}

/// Where the direct call goes that `code`, the eight bytes before `end`, ends with; 0 if it ends with none.
[[nodiscard]] constexpr std::uint64_t direct_call_target(std::uint64_t code, std::uint64_t end) noexcept {
  return (code >> 24U & 0xffU) == 0xe8 ? end + static_cast<std::uint64_t>(static_cast<std::int32_t>(code >> 32U)) : 0;
}

/// The same for a conditional branch with a 32-bit distance.
[[nodiscard]] constexpr std::uint64_t far_branch_target(std::uint64_t code, std::uint64_t end) noexcept {
  return (code >> 16U & 0xf0ffU) == 0x800f ? end + static_cast<std::uint64_t>(static_cast<std::int32_t>(code >> 32U))
                                           : 0;
}

template <class Bytes>
[[nodiscard]] constexpr std::int32_t int32_at(const Bytes& code, std::size_t at) noexcept {
  std::uint32_t value = 0;
  for (std::size_t i = 4; i-- > 0;) value = value << 8U | code[at + i];
  return static_cast<std::int32_t>(value);
}

/// The slot of the `call *slot(%rip)` that `code`, the eight bytes before `end`, ends with; 0 if it ends with none.
[[nodiscard]] constexpr std::uint64_t slot_of_call(std::uint64_t code, std::uint64_t end) noexcept {
  return (code >> 16U & 0xffffU) == 0x15ff ? end + static_cast<std::uint64_t>(static_cast<std::int32_t>(code >> 32U))
                                           : 0;
}

using Stub = std::array<std::uint8_t, 16>;

/// The slot that the PLT stub at `start` jumps through; 0 if `code` is no stub.
[[nodiscard]] constexpr std::uint64_t slot_of_stub(const Stub& code, std::uint64_t start) noexcept {
  std::size_t at = code[0] == 0xf3 && code[1] == 0x0f && code[2] == 0x1e && code[3] == 0xfa ? 4 : 0;  // endbr64
  if (code[at] == 0x41 && code[at + 1] == 0xbb) {
    at += 6;  // mold puts the slot's number in r11.
  } else if (code[at] == 0xf2) {
    ++at;  // bnd
  }
  if (code[at] != 0xff || code[at + 1] != 0x25) return 0;
  return start + at + 6 + static_cast<std::uint64_t>(int32_at(code, at + 2));
}

/// Whether any bytes of a function's `code` read as a jump that leaves it. False only if there is surely none.
[[nodiscard]] constexpr bool may_jump_out(std::span<const std::uint8_t> code) noexcept {
  constexpr std::int64_t kFarthest = 1 << 28;
  const auto leaves = [&](std::size_t end, std::int64_t distance) {
    const std::int64_t target = static_cast<std::int64_t>(end) + distance;
    return (target < 0 || target >= std::ssize(code)) && distance > -kFarthest && distance < kFarthest;
  };
  for (std::size_t at = 0; at + 2 <= code.size(); ++at) {
    const bool is_long = code[at] == 0xe9 || (at > 0 && code[at - 1] == 0x0f && (code[at] & 0xf0U) == 0x80);
    if (is_long && at + 5 <= code.size() && leaves(at + 5, int32_at(code, at + 1))) return true;
    if (code[at] == 0xeb && leaves(at + 2, static_cast<std::int8_t>(code[at + 1]))) return true;
    if (code[at] == 0xff && (code[at + 1] & 0x38U) == 0x20) return true;
  }
  return false;
}

/// What a signal handler returns to: `mov $SYS_rt_sigreturn, %rax`, and then `syscall`.
using SignalReturn = std::array<std::uint8_t, 9>;
inline constexpr SignalReturn kSignalReturn{0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
inline constexpr unsigned kSignalReturnCall = 7;

using Prologue = std::array<std::uint8_t, 48>;

/// What the first `sub` from the stack pointer in a function's first bytes takes; 0 if there is none.
[[nodiscard]] constexpr std::uint64_t size_of_locals(const Prologue& code) noexcept {
  for (std::size_t at = 0; at + 7 <= code.size() && code[at] != 0xc3; ++at) {
    if (code[at] != 0x48 || code[at + 2] != 0xec || (code[at + 1] != 0x83 && code[at + 1] != 0x81)) continue;
    const std::int32_t size = code[at + 1] == 0x83 ? static_cast<std::int8_t>(code[at + 3]) : int32_at(code, at + 3);
    return size > 0 && size % 8 == 0 ? static_cast<std::uint64_t>(size) : 0;
  }
  return 0;
}

inline constexpr unsigned kLazyStubSize = 6;

/// Whether `code` is where a PLT slot points before it is bound: a push of the slot's number, perhaps after `endbr64`,
/// or mold's shared header, which pushes r11.
[[nodiscard]] constexpr bool starts_lazy_binding(const std::uint8_t* code) noexcept {
  if (code[0] == 0xf3 && code[1] == 0x0f && code[2] == 0x1e && code[3] == 0xfa) code += 4;
  return code[0] == 0x68 || (code[0] == 0x41 && code[1] == 0x53);
}

enum class Reference : std::uint8_t { jump, address };

/// Calls `visit(target)` for all bytes of `code` that read as a jump, or a `lea`, with a 32-bit distance from the pc.
template <class Visit>
void for_each_reference(std::span<const std::uint8_t> code, std::uint64_t start, Reference kind, Visit visit) {
  for (std::size_t at = 0; at + 5 <= code.size(); ++at) {
    const std::uint8_t previous = at > 0 ? code[at - 1] : 0;
    const bool matches = kind == Reference::jump ? code[at] == 0xe9 || (previous == 0x0f && (code[at] & 0xf0U) == 0x80)
                                                 : previous == 0x8d && (code[at] & 0xc7U) == 0x05;
    if (matches) visit(start + at + 5 + static_cast<std::uint64_t>(int32_at(code, at + 1)));
  }
}

/// Whether a function's `code` signs its return address, which then cannot be replaced.
[[nodiscard]] constexpr bool signs_return_address(std::span<const std::uint8_t> /*code*/) noexcept { return false; }

}  // namespace stacktap::unwind

// What a few bytes of x86-64 code say where there is no CFI.
#pragma once

#include <cstdint>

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

/// Whether two bytes end the opcode of a jump, or of a `lea`, that a 32-bit distance from the pc follows.
[[nodiscard]] constexpr bool is_long_jump(std::uint8_t previous, std::uint8_t last) noexcept {
  return last == 0xe9 || (previous == 0x0f && (last & 0xf0U) == 0x80);
}
[[nodiscard]] constexpr bool is_address_load(std::uint8_t previous, std::uint8_t last) noexcept {
  return previous == 0x8d && (last & 0xc7U) == 0x05;
}

}  // namespace stacktap::unwind

// The few aarch64 instructions that stacktap looks for. It builds on any machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace stacktap::a64 {

using Word = std::uint32_t;
inline constexpr std::size_t kSize = sizeof(Word);

inline constexpr Word kSystemCall = 0xd400'0001;  // svc #0
inline constexpr Word kCallTarget = 0xd503'245f;  // bti c

template <class Bytes>
[[nodiscard]] constexpr Word word_at(const Bytes& code, std::size_t at) noexcept {
  Word word = 0;
  for (std::size_t i = kSize; i-- > 0;) word = word << 8U | static_cast<std::uint8_t>(code[at + i]);
  return word;
}

/// `count` bits from `lowest` up, with their sign.
[[nodiscard]] constexpr std::uint64_t signed_field(Word word, unsigned lowest, unsigned count) noexcept {
  return static_cast<std::uint64_t>(static_cast<std::int32_t>(word << (32 - lowest - count)) >> (32 - count));
}
[[nodiscard]] constexpr unsigned result_register(Word word) noexcept { return word & 31U; }
[[nodiscard]] constexpr unsigned base_register(Word word) noexcept { return word >> 5U & 31U; }

[[nodiscard]] constexpr bool is_direct_call(Word word) noexcept { return word >> 26U == 0x25; }  // bl
[[nodiscard]] constexpr bool is_direct_jump(Word word) noexcept { return word >> 26U == 0x05; }  // b
/// `blr` and `br`, with the forms that check a signature.
[[nodiscard]] constexpr bool is_indirect_call(Word word) noexcept { return (word & 0xfeff'f000) == 0xd63f'0000; }
[[nodiscard]] constexpr bool is_indirect_jump(Word word) noexcept { return (word & 0xfeff'f000) == 0xd61f'0000; }
[[nodiscard]] constexpr bool is_return(Word word) noexcept { return (word & 0xffff'f000) == 0xd65f'0000; }

/// Of a `bl` or a `b` at `address`.
[[nodiscard]] constexpr std::uint64_t direct_target(Word word, std::uint64_t address) noexcept {
  return address + signed_field(word, 0, 26) * kSize;
}

/// Of a `b`, or any conditional branch, at `address`.
[[nodiscard]] constexpr std::optional<std::uint64_t> branch_target(Word word, std::uint64_t address) noexcept {
  if (is_direct_jump(word)) return direct_target(word, address);
  if (word >> 24U == 0x54 || (word >> 25U & 0x3fU) == 0x1a) return address + signed_field(word, 5, 19) * kSize;
  if ((word >> 25U & 0x3fU) == 0x1b) return address + signed_field(word, 5, 14) * kSize;
  return std::nullopt;
}

/// What an `adrp` at `address` gives.
[[nodiscard]] constexpr std::optional<std::uint64_t> loaded_page(Word word, std::uint64_t address) noexcept {
  if ((word & 0x9f00'0000) != 0x9000'0000) return std::nullopt;
  return ((address >> 12U) + (signed_field(word, 5, 19) << 2U | (word >> 29U & 3U))) << 12U;
}

/// The offset of `ldr xT, [xN, #offset]`, and of `add xD, xN, #offset`.
[[nodiscard]] constexpr std::optional<std::uint64_t> load_offset(Word word) noexcept {
  return word >> 22U == 0x3e5 ? std::optional(std::uint64_t{word >> 10U & 0xfffU} * 8) : std::nullopt;
}
[[nodiscard]] constexpr std::optional<std::uint64_t> added_offset(Word word) noexcept {
  return word >> 22U == 0x244 ? std::optional(std::uint64_t{word >> 10U & 0xfffU}) : std::nullopt;
}

/// The slot that the PLT stub at `start` jumps through; 0 if `code`, 16 bytes or more, is no stub.
template <class Bytes>
[[nodiscard]] constexpr std::uint64_t slot_of_stub(const Bytes& code, std::uint64_t start) noexcept {
  constexpr unsigned kScratch = 16;
  const std::size_t at = word_at(code, 0) == kCallTarget ? kSize : 0;
  const Word first = word_at(code, at);
  const Word second = word_at(code, at + kSize);
  const auto page = loaded_page(first, start + at);
  const auto offset = load_offset(second);
  return page && offset && result_register(first) == kScratch && base_register(second) == kScratch ? *page + *offset
                                                                                                   : 0;
}

}  // namespace stacktap::a64

// How x86-64 code and relocations use the slots of a module's GOT.
#pragma once

#include <elf.h>
#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "core/arch/common/slot_use.h"
#include "core/arch/native/machine.h"

namespace stacktap::agent {

inline constexpr std::uint32_t kCallSlot = R_X86_64_JUMP_SLOT;    ///< Only the PLT reads it.
inline constexpr std::uint32_t kAddressSlot = R_X86_64_GLOB_DAT;  ///< Code may call through it, or take the address.
inline constexpr std::uint32_t kDataWord = R_X86_64_64;           ///< A variable of the program's.

[[nodiscard]] inline std::uint8_t byte_at(Address address) noexcept {
  return *reinterpret_cast<const std::uint8_t*>(address);
}

/// In the large code model, a function takes the address of its own `label`, and adds a 64-bit distance to the GOT.
[[nodiscard]] inline bool has_distance_to_got(Address label, Address end, Address slot) noexcept {
  constexpr Address kLargestGot = 1U << 20U;
  for (Address at = label; at + 10 <= end; ++at) {
    if ((byte_at(at) & 0xfeU) != 0x48 || (byte_at(at + 1) & 0xf8U) != 0xb8) continue;  // movabs
    Address distance = 0;
    __builtin_memcpy(&distance, reinterpret_cast<const void*>(at + 2), sizeof distance);
    if (label + distance - slot + kLargestGot < 2 * kLargestGot) return true;
  }
  return false;
}

/// Calls `visit(SlotUse)` for all bytes from `begin` to `end` that read as a use of an address from `lowest` to
/// `highest`. Returns false if the code may also reach slots by their offset in the GOT, as in the large code model.
template <class Visit>
bool for_each_slot_use(Address begin, Address end, Address lowest, Address highest, Visit visit) noexcept {
  constexpr std::int32_t kLongestPrologue = 96;
  bool sees_all = true;
  for (Address block = begin & ~Address{15}; block < end; block += sizeof(__m128i)) {
    // The ModRM bytes that mean "relative to the pc".
    const __m128i bytes = _mm_load_si128(reinterpret_cast<const __m128i*>(block));
    const __m128i modes = _mm_and_si128(bytes, _mm_set1_epi8(static_cast<char>(0xc7)));
    auto found = static_cast<unsigned>(_mm_movemask_epi8(_mm_cmpeq_epi8(modes, _mm_set1_epi8(0x05))));
    for (; found != 0; found &= found - 1) {
      const Address modrm = block + static_cast<Address>(std::countr_zero(found));
      if (modrm <= begin || modrm + 5 > end) continue;
      const std::int32_t distance = distance_at(modrm + 1);
      const Address slot = modrm + 5 + static_cast<Address>(distance);
      if (distance < 0 && distance > -kLongestPrologue && byte_at(modrm - 1) == 0x8d && slot >= begin) {  // lea
        sees_all = sees_all && !has_distance_to_got(slot, std::min(slot + kLongestPrologue, end), highest);
      }
      if (slot - lowest > highest - lowest) continue;
      const bool is_call = byte_at(modrm - 1) == 0xff && (byte_at(modrm) == 0x15 || byte_at(modrm) == 0x25);
      visit(SlotUse{slot, modrm + 1, is_call});
    }
  }
  return sees_all;
}

/// A use moves to a slot that is some of these steps away by a change of one byte, which no other thread can see half
/// done.
inline constexpr Address kSlotStep = Address{1} << 24U;
inline constexpr Address kMostSlotSteps = 120;

/// nullopt if `slot` is out of the instruction's reach.
[[nodiscard]] inline std::optional<ByteChange> move_use(const SlotUse& use, Address slot) noexcept {
  const auto distance = static_cast<std::int64_t>(slot - (use.distance + 4));
  if (distance != static_cast<std::int32_t>(distance)) return std::nullopt;
  return ByteChange{use.distance + 3, static_cast<std::uint8_t>(distance >> 24U)};
}

}  // namespace stacktap::agent

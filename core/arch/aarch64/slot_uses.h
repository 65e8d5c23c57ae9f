// How aarch64 code and relocations use the slots of a module's GOT.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <optional>

#include "core/arch/arm_code/instruction.h"
#include "core/arch/common/slot_use.h"
#include "core/arch/native/machine.h"

namespace stacktap::agent {

inline constexpr std::uint32_t kCallSlot = R_AARCH64_JUMP_SLOT;    ///< Only the PLT reads it.
inline constexpr std::uint32_t kAddressSlot = R_AARCH64_GLOB_DAT;  ///< Code may call through it, or take the address.
inline constexpr std::uint32_t kDataWord = R_AARCH64_ABS64;        ///< A variable of the program's.

/// Whether the load at `load` is for a call that follows, and for nothing else. A call keeps only x19 and up.
[[nodiscard]] inline bool is_loaded_for_call(Address load, Address end) noexcept {
  constexpr unsigned kFirstKept = 19;
  constexpr Address kFarthest = 12 * a64::kSize;
  const unsigned loaded = a64::result_register(distance_at(load));
  for (Address at = load + a64::kSize; loaded < kFirstKept && at < end && at - load <= kFarthest; at += a64::kSize) {
    const a64::Word word = distance_at(at);
    if (a64::is_indirect_call(word) || a64::is_indirect_jump(word)) return a64::base_register(word) == loaded;
    if (a64::branch_target(word, at) || a64::is_direct_call(word) || a64::is_return(word)) break;
    const bool compares_or_moves = (word & 0x0e00'0000) == 0x0a00'0000;
    if (compares_or_moves && (a64::base_register(word) == loaded || (word >> 16U & 31U) == loaded)) break;
    const bool stores = (word & 0x0a40'0000) == 0x0800'0000;
    const bool is_pair = (word & 0x3800'0000) == 0x2800'0000;
    if (stores && (a64::result_register(word) == loaded || (is_pair && (word >> 10U & 31U) == loaded))) break;
  }
  return false;
}

/// Calls `visit(SlotUse)` for each load, from `begin` to `end`, of an address from `lowest` to `highest`. A load counts
/// if its base register was given the right page by the latest `adrp` for that register that is near the slots.
template <class Visit>
bool for_each_slot_use(Address begin, Address end, Address lowest, Address highest, Visit visit) noexcept {
  constexpr Address kLargestOffset = 1U << 15U;
  std::array<Address, 32> pages{};
  for (Address at = (begin + a64::kSize - 1) & ~(a64::kSize - 1); at + a64::kSize <= end; at += a64::kSize) {
    const a64::Word word = distance_at(at);
    if (const auto page = a64::loaded_page(word, at)) {
      if (*page <= highest && *page + kLargestOffset > lowest) pages[a64::result_register(word)] = *page;
    } else if (const auto offset = a64::load_offset(word)) {
      const Address slot = pages[a64::base_register(word)] + *offset;
      if (slot - lowest <= highest - lowest) visit(SlotUse{slot, at, is_loaded_for_call(at, end)});
    }
  }
  return true;
}

/// A call shares its `adrp` with other loads, so it cannot move to a slot of its own.
inline constexpr Address kSlotStep = 0;
inline constexpr Address kMostSlotSteps = 0;

[[nodiscard]] inline std::optional<ByteChange> move_use(const SlotUse& /*use*/, Address /*slot*/) noexcept {
  return std::nullopt;
}

}  // namespace stacktap::agent

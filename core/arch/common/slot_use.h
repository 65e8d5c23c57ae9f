// What native/slot_uses.h finds in code, and changes there.
#pragma once

#include <cstdint>

#include "core/arch/common/machine.h"

namespace stacktap::agent {

/// An instruction that names a slot of the GOT by a distance: from the pc on x86-64, and from a page on aarch64.
struct SlotUse {
  Address slot;
  Address distance;  ///< Where the four bytes are that hold it.
  bool is_call;      ///< Or a jump. Anything else reads the function's address.
};

struct ByteChange {
  Address address;
  std::uint8_t value;
};

[[nodiscard]] inline std::int32_t distance_at(Address address) noexcept {
  std::int32_t distance = 0;
  __builtin_memcpy(&distance, reinterpret_cast<const void*>(address), sizeof distance);
  return distance;
}

}  // namespace stacktap::agent

// The key of a node in the stack table: a polynomial hash of its locations, from the root.
#pragma once

#include <cstdint>
#include <span>

#include "core/store/intern_table.h"

namespace stacktap::store {

[[nodiscard]] constexpr std::uint64_t key_of_child(std::uint64_t parent, Id location) noexcept {
  return parent * kHashMultiplier + location;
}

inline constexpr std::uint64_t kKeyOfRoot = 0x2545f4914f6cdd1d;

/// `locations` is leaf first, and goes on from the path that has `key`.
[[nodiscard]] inline std::uint64_t key_of_path(std::span<const Id> locations, std::uint64_t key = kKeyOfRoot) noexcept {
  constexpr std::uint64_t kSquare = kHashMultiplier * kHashMultiplier;
  std::size_t left = locations.size();
  // Four steps at once, so that only one multiplication in four waits for the one before.
  for (; left >= 4; left -= 4) {
    const std::uint64_t outer = key_of_child(locations[left - 1], locations[left - 2]);
    const std::uint64_t inner = key_of_child(locations[left - 3], locations[left - 4]);
    std::uint64_t four = outer * kSquare + inner;
    asm("" : "+r"(four));  // Or the compiler folds it back into one chain.
    key = key * (kSquare * kSquare) + four;
  }
  while (left > 0) key = key_of_child(key, locations[--left]);
  return key;
}

}  // namespace stacktap::store

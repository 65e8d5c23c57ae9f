// Reads values of any size and alignment from a Memory. Async-signal-safe.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "core/unwind/cfi.h"

namespace stacktap::unwind {

/// Keeps the latest word, so it is quick at reading bytes in order, and is meant for memory that does not change.
class MemoryReader {
 public:
  explicit MemoryReader(Memory& memory) noexcept : memory_(memory) {}

  /// What cannot be read gives zeroes.
  template <class T>
  [[nodiscard]] T at(Address address) {
    std::array<std::uint8_t, sizeof(T)> bytes;
    for (std::uint8_t& byte : bytes) byte = byte_at(address++);
    return std::bit_cast<T>(bytes);
  }

  [[nodiscard]] std::uint8_t byte_at(Address address) {
    if (address - address % kWord != held_) load(address - address % kWord);
    return static_cast<std::uint8_t>(word_ >> (address % kWord * 8));
  }

 private:
  [[gnu::noinline]] void load(Address address) {
    held_ = address;
    if (!memory_.read(address, word_)) word_ = 0;
  }

  Memory& memory_;
  Address held_ = 1;
  Address word_ = 0;
};

}  // namespace stacktap::unwind

// Which slots of a fixed array are in use. All zeroes is the empty bitmap.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>

namespace stacktap::store {

/// Async-signal-safe and lock-free. It hands out the lowest free slot, which keeps the array's used part small.
template <std::uint32_t Slots>
class SlotBitmap {
 public:
  [[nodiscard]] std::optional<std::uint32_t> take() noexcept {
    for (std::uint32_t word = 0; word < words_.size(); ++word) {
      std::uint64_t used = words_[word].load(std::memory_order_relaxed);
      for (std::uint32_t attempt = 0; attempt < kBits && ~used != 0; ++attempt) {
        const std::uint32_t slot = word * kBits + static_cast<std::uint32_t>(std::countr_one(used));
        used = words_[word].fetch_or(bit(slot));
        if ((used & bit(slot)) == 0) return slot;
      }
    }
    return std::nullopt;
  }

  void release(std::uint32_t slot) noexcept { words_[slot / kBits].fetch_and(~bit(slot)); }

  template <class Visit>
  void for_each(Visit visit) const {
    for (std::uint32_t word = 0; word < words_.size(); ++word) {
      for (std::uint64_t used = words_[word].load(); used != 0; used &= used - 1) {
        visit(word * kBits + static_cast<std::uint32_t>(std::countr_zero(used)));
      }
    }
  }

 private:
  static constexpr std::uint32_t kBits = 64;
  static_assert(Slots % kBits == 0);
  static constexpr std::uint64_t bit(std::uint32_t slot) noexcept { return std::uint64_t{1} << (slot % kBits); }

  std::array<std::atomic<std::uint64_t>, Slots / kBits> words_;
};

}  // namespace stacktap::store

// What is known about the addresses that stacks have passed through.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "core/unwind/rule.h"

namespace stacktap::unwind {

struct FrameInfo {
  FrameRule rule;
  std::uint32_t location = 0;
  std::uint32_t tag = 0;  ///< Names the profile and the module for which this holds. The cache's user checks it.
};

/// A two-way cache. Async-signal-safe, for any number of threads: a reader that meets a writer misses, and a writer
/// that meets another gives up. Zeroed memory is an empty cache.
class RuleCache {
 public:
  [[nodiscard, gnu::always_inline]] bool find(Address address, FrameInfo& info) const noexcept {
    const Set& set = sets_[set_of(address)];
    return set.ways[0].read(address, info) || set.ways[1].read(address, info);
  }

  /// `in_passing` is for an interrupted instruction, which comes back far less often than a call site does.
  void insert(Address address, const FrameInfo& info, bool in_passing) noexcept {
    auto& [first, second] = sets_[set_of(address)].ways;
    const Address held = first.address.load(std::memory_order_relaxed);
    if (held != 0 && held != address) {
      FrameInfo older;
      if (in_passing) return second.write(address, info);
      if (first.read(held, older)) second.write(held, older);
    }
    first.write(address, info);
  }

 private:
  struct Entry {
    std::atomic<std::uint64_t> version;  ///< Odd while the entry is written.
    std::atomic<Address> address;
    std::atomic<std::uint64_t> rule;
    std::atomic<std::uint32_t> location;
    std::atomic<std::uint32_t> tag;

    [[gnu::always_inline]] bool read(Address wanted, FrameInfo& info) const noexcept {
      const std::uint64_t before = version.load(std::memory_order_acquire);
      if (address.load(std::memory_order_acquire) != wanted) return false;
      info.rule = std::bit_cast<FrameRule>(rule.load(std::memory_order_acquire));
      info.location = location.load(std::memory_order_acquire);
      info.tag = tag.load(std::memory_order_acquire);
      return version.load(std::memory_order_relaxed) == (before & ~std::uint64_t{1});
    }

    void write(Address new_address, const FrameInfo& info) noexcept {
      std::uint64_t before = version.load(std::memory_order_relaxed) & ~std::uint64_t{1};
      if (!version.compare_exchange_strong(before, before + 1, std::memory_order_acquire)) return;
      address.store(new_address, std::memory_order_release);
      rule.store(std::bit_cast<std::uint64_t>(info.rule), std::memory_order_release);
      location.store(info.location, std::memory_order_release);
      tag.store(info.tag, std::memory_order_release);
      version.store(before + 2, std::memory_order_release);
    }
  };
  struct alignas(64) Set {
    std::array<Entry, 2> ways;
  };
  static_assert(sizeof(Set) == 64);

  static constexpr unsigned kSetBits = 14;
  /// Nearby addresses get nearby sets, so a small program touches few of the cache's pages.
  static std::size_t set_of(Address address) noexcept {
    // A walk has `address + 1` at hand, as the return address, and waits for each step of this at every frame.
    // Functions are aligned, so without the second term their entries would crowd a few of the CPU's cache sets.
    constexpr Address kSetsInPage = 64;
    const Address returns_to = address + 1;
    return (returns_to >> 2U ^ (returns_to >> 8U & (kSetsInPage - 1))) & ((1U << kSetBits) - 1);
  }

  std::array<Set, 1U << kSetBits> sets_;
};

}  // namespace stacktap::unwind

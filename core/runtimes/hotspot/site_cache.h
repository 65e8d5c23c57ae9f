// The sites that walks have met.
#pragma once

#include <atomic>
#include <bit>

#include "core/runtimes/hotspot/site.h"

namespace stacktap::runtimes::hotspot {

/// A two-way cache. Async-signal-safe, for any number of threads: a reader that meets a writer misses, and a writer
/// that meets another gives up. Zeroed memory is an empty cache.
class SiteCache {
 public:
  [[nodiscard, gnu::always_inline]] bool find(std::uint64_t key, Site& site) const noexcept {
    const Set& set = sets_[set_of(key)];
    return set[0].read(key, site) || set[1].read(key, site);
  }

  /// `in_passing` is for an interrupted instruction, which comes back far less often than a call site does.
  void insert(const Site& site, bool in_passing) noexcept {
    auto& [first, second] = sets_[set_of(site.key)];
    const std::uint64_t held = first.words[0].load(std::memory_order_relaxed);
    if (held != 0 && held != site.key) {
      Site older;
      if (in_passing || second.words[0].load(std::memory_order_relaxed) == site.key) return second.write(site);
      if (first.read(held, older)) second.write(older);
    }
    first.write(site);
  }

 private:
  using Words = std::array<std::uint64_t, sizeof(Site) / sizeof(std::uint64_t)>;

  struct alignas(64) Entry {
    std::atomic<std::uint64_t> version;  ///< Odd while the entry is written.
    std::array<std::atomic<std::uint64_t>, Words().size()> words;

    [[gnu::always_inline]] bool read(std::uint64_t key, Site& site) const noexcept {
      const std::uint64_t before = version.load(std::memory_order_acquire);
      if (words[0].load(std::memory_order_acquire) != key) return false;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < words.size(); ++i) {
        const std::uint64_t word = words[i].load(std::memory_order_acquire);
        __builtin_memcpy(reinterpret_cast<char*>(&site) + i * sizeof word, &word, sizeof word);
      }
      return version.load(std::memory_order_relaxed) == (before & ~std::uint64_t{1});
    }

    void write(const Site& site) noexcept {
      std::uint64_t before = version.load(std::memory_order_relaxed) & ~std::uint64_t{1};
      if (!version.compare_exchange_strong(before, before + 1, std::memory_order_acquire)) return;
      const auto value = std::bit_cast<Words>(site);
      for (std::size_t i = 0; i < words.size(); ++i) words[i].store(value[i], std::memory_order_release);
      version.store(before + 2, std::memory_order_release);
    }
  };
  static_assert(sizeof(Entry) == 64);
  using Set = std::array<Entry, 2>;

  static constexpr unsigned kSetBits = 12;
  static std::size_t set_of(std::uint64_t key) noexcept { return key * store::kHashMultiplier >> (64 - kSetBits); }

  std::array<Set, 1U << kSetBits> sets_;
};

}  // namespace stacktap::runtimes::hotspot

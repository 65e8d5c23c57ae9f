// An insert-only hash table in memory that several processes share and none trusts.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace stacktap::store {

/// Names an entry of one of the store's tables.
using Id = std::uint32_t;
inline constexpr Id kNoId = 0;

inline constexpr std::uint64_t kHashMultiplier = 0x9e3779b97f4a7c15;

/// Extends `hash` by `value`.
[[nodiscard]] constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) noexcept {
  return std::rotl((hash ^ value) * kHashMultiplier, 31);
}

/// Hands out the ids 1 to `limit - 1`, each once; kNoId after that.
[[nodiscard]] inline Id take_id(std::atomic<Id>& taken, Id limit) noexcept {
  if (taken.load(std::memory_order_relaxed) >= limit - 1) return kNoId;
  const Id id = taken.fetch_add(1, std::memory_order_relaxed) + 1;
  return id < limit ? id : kNoId;
}

/// Entries are handed out in order and chained from a small bucket array, so resident memory follows use.
/// `Entry` has the members `std::uint64_t key` and `Id next`.
///
/// Every method is async-signal-safe, and any number of threads and processes may call them at once. Nobody waits:
/// a writer that dies mid-insert leaves an entry that nothing points to. Indices and loops are bounded by sizes that
/// this view keeps privately, so scribbled memory gives wrong answers at worst.
template <class Entry>
class InternTable {
 public:
  constexpr InternTable() = default;
  /// The size of `buckets` is a power of two. Entry 0 is never used.
  constexpr InternTable(std::span<std::atomic<Id>> buckets, std::span<Entry> entries, std::atomic<Id>& taken) noexcept
      : buckets_(buckets), entries_(entries), taken_(&taken) {}

  [[nodiscard]] Id find(std::uint64_t key) const noexcept {
    return search(bucket(key).load(std::memory_order_acquire), key);
  }

  /// Returns the id of `key`. A new entry is filled by `fill(entry)` before anyone else can see it.
  /// kNoId if the key is new and no more than `reserve` entries are free.
  template <class Fill>
  [[nodiscard]] Id intern(std::uint64_t key, Fill fill, Id reserve = 0) const noexcept {
    std::atomic<Id>& head = bucket(key);
    Id first = head.load(std::memory_order_acquire);
    if (const Id known = search(first, key)) return known;

    const Id id = take_id(*taken_, capacity() - reserve);
    if (id == kNoId) return kNoId;
    Entry& entry = entries_[id];
    entry.key = key;
    fill(entry);
    for (int attempt = 0; attempt < kLongestChain; ++attempt) {
      entry.next = first;
      if (head.compare_exchange_strong(first, id, std::memory_order_acq_rel, std::memory_order_acquire)) return id;
      if (const Id winner = search(first, key)) return winner;
    }
    return kNoId;
  }

  /// Nobody may be using the table. It touches only the pages that were in use.
  void clear() const noexcept {
    for (Entry& entry : entries_.first(end()).subspan(1)) {
      bucket(entry.key).store(kNoId, std::memory_order_relaxed);
      std::memset(static_cast<void*>(&entry), 0, sizeof entry);
    }
    taken_->store(0, std::memory_order_release);
  }

  /// Null unless `id` lies in the table.
  [[nodiscard]] Entry* at(Id id) const noexcept { return id != kNoId && id < capacity() ? &entries_[id] : nullptr; }

  [[nodiscard]] Id capacity() const noexcept { return static_cast<Id>(entries_.size()); }

  /// One past the highest id handed out.
  [[nodiscard]] Id end() const noexcept {
    const Id taken = taken_->load(std::memory_order_acquire);
    return taken < capacity() ? taken + 1 : capacity();
  }

 private:
  static constexpr int kLongestChain = 256;  // A full table has chains of about 2.

  [[nodiscard]] std::atomic<Id>& bucket(std::uint64_t key) const noexcept {
    return buckets_[(key * kHashMultiplier >> 32U) & (buckets_.size() - 1)];
  }

  [[nodiscard]] Id search(Id id, std::uint64_t key) const noexcept {
    for (int step = 0; step < kLongestChain; ++step) {
      const Entry* entry = at(id);
      if (entry == nullptr) break;
      if (entry->key == key) return id;
      id = entry->next;
    }
    return kNoId;
  }

  std::span<std::atomic<Id>> buckets_;
  std::span<Entry> entries_;
  std::atomic<Id>* taken_ = nullptr;
};

}  // namespace stacktap::store

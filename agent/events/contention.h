// How much waiting each lock has caused that no holder was blamed for yet. It is kept apart from the lock, whose memory
// may be freed as soon as it is released. Everything here is async-signal-safe, and never waits.
#pragma once

#include <atomic>
#include <cstdint>

namespace stacktap::agent {

/// Times are on CLOCK_MONOTONIC. A race can misplace some blame, and no more.
struct alignas(32) Contention {
  struct Blame {
    std::uint64_t waiting = 0;  ///< Summed over the waiters.
    std::uint64_t held = 0;     ///< About how long that took.
    std::uint64_t tag = 0;      ///< The lock's, as its waiters gave it.
  };

  /// Counts a waiter in. Null if there is no room.
  [[nodiscard]] static Contention* join(const void* lock, std::uint64_t tag, std::uint64_t since) noexcept;

  /// Counts it out. If it has the lock, what is left is nobody's fault: it passed while the lock changed hands.
  void leave(std::uint64_t time, bool has_lock) noexcept;

  /// For the holder that is about to release `lock`: the waiting since the lock last changed hands.
  [[nodiscard]] static Blame take_blame(const void* lock) noexcept;

  // The low bits of the first two count the waiters.
  std::atomic<std::uint64_t> user;     ///< The lock's address. Another lock may take an entry that has no waiters.
  std::atomic<std::uint64_t> balance;  ///< The ends of all waits so far, less their starts.
  std::atomic<std::uint64_t> settled;  ///< How much of the waiting is dealt with.
  std::atomic<std::uint64_t> lock_tag;
};

/// When a profile starts, and in the child of a `fork`.
void forget_contentions() noexcept;

}  // namespace stacktap::agent

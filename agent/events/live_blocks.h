// The sampled blocks that have not been freed, by address. Any thread may free a block that another allocated.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "agent/sample/thread_state.h"

namespace stacktap::agent {

struct LiveBlock {
  std::uint64_t size : 56;
  std::uint64_t allocation_class : 8;
  std::uint64_t weight;
  store::Account account;
  std::uint64_t stack_key;  ///< Names the stack in any part.
  std::uint64_t born;
  std::uint32_t part;
  std::uint32_t session_tag;
  pid_t tid;
};

/// Whether the process had a heap before its blocks were watched.
inline constinit std::atomic<bool> has_older_blocks = true;

/// What the blocks in the table stand for, by class.
inline constinit std::array<std::atomic<std::uint64_t>, kAllocationClasses> live_bytes{};

inline constexpr unsigned kLiveBucketBits = 16;
inline constinit std::array<std::atomic<std::uint32_t>, 1U << kLiveBucketBits> live_buckets{};

[[gnu::always_inline]] inline std::atomic<std::uint32_t>& live_bucket_of(const void* block) noexcept {
  return live_buckets[reinterpret_cast<Address>(block) * store::kHashMultiplier >> (64 - kLiveBucketBits)];
}

/// One load. False for nearly every block that was not sampled, and never for one that was.
[[gnu::always_inline]] inline bool may_be_live(const void* block) noexcept {
  return live_bucket_of(block).load(std::memory_order_relaxed) != 0;
}

/// Takes no lock. Wrong only in the same way as `may_be_live`, and far more seldom.
[[nodiscard]] bool is_likely_live(const void* block) noexcept;

// Block every signal for these.

/// False if there is no room.
[[nodiscard]] bool add_live_block(const void* address, const LiveBlock& block) noexcept;
[[nodiscard]] std::optional<LiveBlock> take_live_block(const void* address) noexcept;
void forget_live_blocks() noexcept;

/// What the child inherits is its parent's to free.
void reset_live_blocks_after_fork() noexcept;

}  // namespace stacktap::agent

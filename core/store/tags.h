// What `Account::tag` holds for each event. 0 always means that nothing more is known.
#pragma once

#include <cstdint>

namespace stacktap::store {

/// `alloc`: the amounts of sampled blocks that were freed. They are also in the total without the tag.
inline constexpr std::uint64_t kFreedTag = 1;
/// `alloc`: blocks of earlier parts that were live when this one began.
inline constexpr std::uint64_t kCarriedTag = 2;
/// `alloc`: blocks of earlier parts that were freed. Such a total has no stack, and this names it by its node's key.
[[nodiscard]] constexpr std::uint64_t freed_later_tag(std::uint64_t stack_key) noexcept { return stack_key | 3U; }
[[nodiscard]] constexpr bool is_freed_later(std::uint64_t tag) noexcept { return (tag & 3U) == 3; }

/// `cpu`: the sampled time was the kernel's.
inline constexpr std::uint64_t kSystemCallTag = 1;  ///< The leaf is the instruction after the call.
inline constexpr std::uint64_t kPageFaultTag = 2;   ///< In no system call. An interrupt looks the same, but is rare.

/// `wall`.
struct WallTag {
  enum class State : std::uint8_t { runnable = 1, sleeping, disk, gil };
  enum class Holds : std::uint8_t { nothing, wanted_lock, perhaps };
  State state;
  bool waits_for_lock = false;
  std::int16_t call = -1;  ///< The system call's number; -1 for none, or not known.
  Holds holds = Holds::nothing;

  [[nodiscard]] constexpr std::uint64_t pack() const noexcept {
    return static_cast<std::uint64_t>(state) | (waits_for_lock ? 0x100U : 0U) | static_cast<unsigned>(holds) << 9U |
           std::uint64_t{static_cast<std::uint16_t>(call)} << 16U;
  }
  [[nodiscard]] static constexpr WallTag unpack(std::uint64_t tag) noexcept {
    return {static_cast<State>(tag), (tag & 0x100U) != 0, static_cast<std::int16_t>(tag >> 16U),
            static_cast<Holds>(tag >> 9U & 3U)};
  }
};

/// `lock`, beside a LockTag: a futex seen from outside, which counts only if its callers' names show it to be a lock.
inline constexpr std::uint64_t kPerhapsNoLockTag = std::uint64_t{1} << 62U;
/// `lock`, beside a LockTag: the stack held the lock, and the weight is the waiting that others did meanwhile.
inline constexpr std::uint64_t kHolderTag = std::uint64_t{1} << 63U;

/// `lock`.
struct LockTag {
  enum class Kind : std::uint8_t { futex, mutex, rwlock, semaphore };
  Kind kind;
  bool in_module = false;
  std::uint64_t place = 0;  ///< A location's id if the lock is in a module's data, and otherwise its address.

  [[nodiscard]] constexpr std::uint64_t pack() const noexcept {
    return static_cast<std::uint64_t>(kind) | (in_module ? 4U : 0U) | place << 3U;
  }
  [[nodiscard]] static constexpr LockTag unpack(std::uint64_t tag) noexcept {
    return {static_cast<Kind>(tag & 3U), (tag & 4U) != 0, (tag & ~kPerhapsNoLockTag) >> 3U};
  }
};

}  // namespace stacktap::store

// Ways to wait that are no cancellation points and that no hook sees. Not for the signal handler.
#pragma once

#include <linux/futex.h>

#include <atomic>

#include "agent/sample/kernel.h"

namespace stacktap::agent {

/// Sleeps until `word` is woken or differs from `expected`, or for `milliseconds`.
/// It replaces the thread's restart block, so a borrowed thread must not call it.
inline void nap(const void* word, std::uint32_t expected, long milliseconds) noexcept {
  const timespec timeout{.tv_nsec = milliseconds * 1'000'000};
  raw_syscall(SYS_futex, word, FUTEX_WAIT, expected, &timeout);
}

/// Whether `done()` came true within about `milliseconds`.
template <class Done>
bool wait_until(Done done, int milliseconds) noexcept {
  const std::uint32_t unchanging = 0;
  for (int waited = 0; !done(); ++waited) {
    if (waited == milliseconds) return false;
    nap(&unchanging, 0, 1);
  }
  return true;
}

class FutexLock {
 public:
  bool try_lock() noexcept {
    std::uint32_t expected = kFree;
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
  }
  void lock() noexcept {
    if (try_lock()) return;
    while (state_.exchange(kWaitedFor, std::memory_order_acquire) != kFree) {
      raw_syscall(SYS_futex, &state_, FUTEX_WAIT, kWaitedFor, nullptr);
    }
  }
  void unlock() noexcept {
    if (state_.exchange(kFree, std::memory_order_release) == kWaitedFor) raw_syscall(SYS_futex, &state_, FUTEX_WAKE, 1);
  }
  void reset() noexcept { state_ = kFree; }

 private:
  enum : std::uint32_t { kFree, kHeld, kWaitedFor };
  std::atomic<std::uint32_t> state_ = kFree;
};

}  // namespace stacktap::agent

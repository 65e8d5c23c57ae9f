// Reads glibc's locks without changing them.
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>

namespace stacktap::agent {

template <class Field>
[[gnu::always_inline]] inline Field peek(Field& field) noexcept {
  return std::atomic_ref(field).load(std::memory_order_relaxed);
}

/// Whether `pthread_mutex_trylock` is just the first step of `pthread_mutex_lock` for this mutex. It is not for one
/// that is robust or has a priority protocol: it leaves a dead robust mutex locked, for example.
[[gnu::always_inline]] inline bool is_plain(pthread_mutex_t& mutex) noexcept {
  constexpr int kRobustOrPriority = 16 | 32 | 64;
  return (peek(mutex.__data.__kind) & kRobustOrPriority) == 0;
}

/// Takes a free mutex of the default kind as glibc does, without the call. glibc never compares such a mutex's owner.
[[gnu::always_inline]] inline bool take_if_free(pthread_mutex_t& mutex, pid_t tid) noexcept {
  int free = 0;
  if (!std::atomic_ref(mutex.__data.__lock).compare_exchange_strong(free, 1, std::memory_order_acquire)) return false;
  mutex.__data.__owner = tid;
  ++mutex.__data.__nusers;
  return true;
}

/// 0 for the default kind, however it was asked for.
[[gnu::always_inline]] inline int kind_of(pthread_mutex_t& mutex) noexcept {
  constexpr int kNoElision = 512;
  return peek(mutex.__data.__kind) & ~kNoElision;
}

/// One load. False for an ordinary mutex that nobody waits for.
[[gnu::always_inline]] inline bool may_have_waiters(pthread_mutex_t& mutex) noexcept {
  return static_cast<unsigned>(peek(mutex.__data.__lock)) > 1;
}

/// Whether the caller's unlock frees the mutex, and wakes a waiter. A waiter that was woken before and has not run yet
/// does not count: it waits for a CPU.
inline bool unlock_wakes(pthread_mutex_t& mutex) noexcept {
  constexpr int kHoldsOwner = 16 | 32;
  const auto word = static_cast<unsigned>(peek(mutex.__data.__lock));
  const unsigned waiters = (peek(mutex.__data.__kind) & kHoldsOwner) != 0 ? FUTEX_WAITERS : 2;
  return (word & waiters) != 0 && peek(mutex.__data.__count) <= 1;
}

/// The same for a writer, and for the last of the readers.
[[gnu::always_inline]] inline bool unlock_wakes(pthread_rwlock_t& lock) noexcept {
  constexpr unsigned kWriteLocked = 2;
  constexpr unsigned kFutexUsed = 2;
  const unsigned state = peek(lock.__data.__readers);
  if ((state & kWriteLocked) == 0) return false;
  if (peek(lock.__data.__cur_writer) == 0) return state >> 3U == 1;
  return state >> 3U != 0 || (peek(lock.__data.__writers_futex) & kFutexUsed) != 0;
}

/// The number of waiters is the high half of the first word.
[[gnu::always_inline]] inline bool unlock_wakes(sem_t& semaphore) noexcept {
  return peek(reinterpret_cast<std::uint32_t*>(&semaphore)[1]) != 0;
}

/// The kernel hands a mutex that inherits priority straight to a waiter, whose id is in the lock word well before it
/// runs and writes `__owner`.
inline bool is_held_by_another(pthread_mutex_t& mutex, pid_t tid) noexcept {
  constexpr int kNotRecoverable = 0x7fff'fffe;
  constexpr int kInheritsPriority = 32;
  const bool is_handed_over = (peek(mutex.__data.__kind) & kInheritsPriority) != 0;
  const int owner = is_handed_over ? peek(mutex.__data.__lock) & FUTEX_TID_MASK : peek(mutex.__data.__owner);
  return owner != 0 && owner != tid && owner != kNotRecoverable;
}

/// Above the three flags is the count of readers.
inline bool would_block(pthread_rwlock_t& lock, bool writes) noexcept {
  constexpr unsigned kWriteLocked = 2;
  const unsigned state = peek(lock.__data.__readers);
  return (state & kWriteLocked) != 0 || (writes && state >> 3U != 0);
}

/// The value is the low half of the first word.
[[gnu::always_inline]] inline bool has_token(sem_t& semaphore) noexcept {
  return peek(*reinterpret_cast<std::uint32_t*>(&semaphore)) != 0;
}

}  // namespace stacktap::agent

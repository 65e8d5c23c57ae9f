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

// The `lock` event: every wait for a contended lock. The stack is taken before the thread blocks, so all that is left
// to do while it holds the lock is to read the clock and add to a total.
#include <pthread.h>
#include <semaphore.h>

#include "agent/events/call_site.h"
#include "agent/patch/hook.h"
#include "agent/process/session_use.h"
#include "agent/sample/loaded_module.h"
#include "core/store/tags.h"

namespace stacktap::agent {

STACKTAP_LIST(pthread_mutex_trylock, kLockHooks, nullptr);
STACKTAP_LIST(pthread_rwlock_tryrdlock, kLockHooks, nullptr);
STACKTAP_LIST(pthread_rwlock_trywrlock, kLockHooks, nullptr);

namespace {

using Kind = store::LockTag::Kind;

struct Wait {
  std::uint64_t since = 0;
  std::uint64_t total = 0;        ///< As in ThreadSlot.
  std::uint32_t session_tag = 0;  ///< 0 if the wait is not recorded.
};

store::LockTag tag_of(const void* lock, Kind kind, const Session& session) noexcept {
  const auto address = reinterpret_cast<Address>(lock);
  const auto module = LoadedModule::at(address);
  return {kind, module.has_value(), module ? module->location_of(address, session) : address};
}

Wait begin_wait(const void* lock, Kind kind, const unwind::Frame& caller) noexcept {
  Wait wait;
  if (current_session.load(std::memory_order_relaxed) == nullptr) return wait;
  wait.since = monotonic_now();
  sample_in_hook([&](ThreadState& thread, const Session& session) {
    if (!session.plan().records(Event::lock)) return;
    store::Account account = account_at(caller, thread, session, Event::lock);
    account.tag = tag_of(lock, kind, session).pack();
    wait.total = std::uint64_t{session.store.period()} << 32U | session.store.find_total(account, 1);
    wait.session_tag = session.tag;
    if (thread.slot == nullptr) return;
    // So that a wait that outlasts the profile, as in a deadlock, is in it.
    thread.slot->waiting_total.store(wait.total, std::memory_order_relaxed);
    thread.slot->waiting_since.store(wait.since, std::memory_order_release);
  });
  return wait;
}

void end_wait(Wait wait) noexcept {
  ThreadState* thread = this_thread;
  if (wait.session_tag == 0 || thread == nullptr) return;
  const std::uint64_t time = monotonic_now();
  const SessionUse use;
  if (!use || use->tag != wait.session_tag) return;
  if (store::ThreadSlot* slot = thread->slot) {
    // The recorder moves both on when a period ends during the wait.
    wait.since = slot->waiting_since.exchange(0);
    wait.total = slot->waiting_total;
  }
  if (wait.since == 0 || wait.since > time) return;
  const Session session = use->in_period(static_cast<std::uint32_t>(wait.total >> 32U));
  const auto total = static_cast<store::Id>(wait.total);
  session.store.add_to(total, Event::lock, 1, time - wait.since);

  // Brief waits share an entry on the timeline, which is what the interval is for.
  std::uint64_t& unlisted = thread->events.wait_off_timeline;
  unlisted += time - wait.since;
  if (unlisted < session.plan().interval(Event::lock) || total == store::kNoId) return;
  session.store.add_to_timeline(total, std::exchange(unlisted, 0), time, current_cpu());
}

template <class... Rest>
[[gnu::noinline]] int wait_for(unwind::Frame caller, Kind kind, int (*next)(void*, Rest...), void* lock, Rest... rest) {
  const Wait wait = begin_wait(lock, kind, caller);
  const int result = next(lock, rest...);
  end_wait(wait);
  return result;
}

/// A call with a wrong deadline fails even if the lock is free, so it is passed on as it is.
constexpr bool is_valid() noexcept { return true; }
bool is_valid(const timespec* deadline) noexcept {
  return deadline != nullptr && deadline->tv_nsec >= 0 && deadline->tv_nsec < 1'000'000'000;
}
bool is_valid(clockid_t clock, const timespec* deadline) noexcept {
  return (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME) && is_valid(deadline);
}

template <class... Rest>
[[gnu::always_inline]] inline int acquire(Kind kind, const Hook& attempt, int (*next)(void*, Rest...), void* lock,
                                          Rest... rest) {
  if (!is_valid(rest...)) return next(lock, rest...);
  const int result = reinterpret_cast<int (*)(void*)>(attempt.next.load(std::memory_order_relaxed))(lock);
  if (result != EBUSY) [[likely]]
    return result;
  return wait_for<Rest...>(caller_frame(), kind, next, lock, rest...);
}

/// `sem_trywait` is no cancellation point and sets errno, so the value is looked at instead.
template <class... Rest>
[[gnu::always_inline]] inline int take_token(int (*next)(void*, Rest...), void* semaphore, Rest... rest) {
  // glibc keeps the value in the low half of the first word.
  const bool available = std::atomic_ref(*static_cast<std::uint32_t*>(semaphore)).load(std::memory_order_relaxed) != 0;
  return available ? next(semaphore, rest...)
                   : wait_for<Rest...>(caller_frame(), Kind::semaphore, next, semaphore, rest...);
}

}  // namespace

#define STACKTAP_WAITS(plain, timed, clocked, wait, ...)                                                   \
  STACKTAP_EVENT_HOOK(kLockHooks, int, plain, (void* lock)) {                                              \
    return wait(__VA_ARGS__ __VA_OPT__(, ) STACKTAP_BOUND(plain), lock);                                   \
  }                                                                                                        \
  STACKTAP_EVENT_HOOK(kLockHooks, int, timed, (void* lock, const timespec* deadline)) {                    \
    return wait(__VA_ARGS__ __VA_OPT__(, ) STACKTAP_BOUND(timed), lock, deadline);                         \
  }                                                                                                        \
  STACKTAP_EVENT_HOOK(kLockHooks, int, clocked, (void* lock, clockid_t clock, const timespec* deadline)) { \
    return wait(__VA_ARGS__ __VA_OPT__(, ) STACKTAP_BOUND(clocked), lock, clock, deadline);                \
  }
STACKTAP_WAITS(pthread_mutex_lock, pthread_mutex_timedlock, pthread_mutex_clocklock, acquire, Kind::mutex,
               entry_of_pthread_mutex_trylock)
STACKTAP_WAITS(pthread_rwlock_rdlock, pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, acquire, Kind::rwlock,
               entry_of_pthread_rwlock_tryrdlock)
STACKTAP_WAITS(pthread_rwlock_wrlock, pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, acquire, Kind::rwlock,
               entry_of_pthread_rwlock_trywrlock)
STACKTAP_WAITS(sem_wait, sem_timedwait, sem_clockwait, take_token)

}  // namespace stacktap::agent

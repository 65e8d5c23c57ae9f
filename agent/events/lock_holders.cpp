// The holder's side of `lock`: a thread that releases a lock that others wait for is charged their waiting. Its stack
// is taken after the release, so the lock is held no longer for it.
#include "agent/events/call_site.h"
#include "agent/events/contention.h"
#include "agent/events/lock.h"
#include "agent/events/tail_caller.h"
#include "agent/glibc/lock_state.h"
#include "agent/patch/hook.h"
#include "core/store/tags.h"

namespace stacktap::agent {
namespace {

/// Briefer holds are sampled, so that a lock causes a stack at most about this often, in nanoseconds. One takes 2,000.
constexpr std::uint64_t kBriefHold = 100'000;

/// It never touches `lock`, which may be gone.
[[gnu::noinline]] void charge_holder(const void* lock, Contention::Blame blame, unwind::Frame caller) noexcept {
  std::uint64_t weight = blame.waiting;
  if (blame.held == 0) return;
  if (blame.held < kBriefHold && this_thread != nullptr) {
    if (this_thread->next_random() % kBriefHold >= blame.held) return;
    weight = weight * kBriefHold / blame.held;
  }
  sample_in_hook([&](ThreadState& thread, const Session& session) {
    if (!session.plan().records(Event::lock) || session.store.paused()) return;
    store::Account account = account_at(caller, thread, session, Event::lock);
    const Acquisition taken = acquisition_of(thread, lock);
    if (account.cut_short == 0)
      account.stack =
          with_tail_caller(account.stack, caller.pc, taken.lock == lock ? taken.return_address : 0, session);
    account.tag = blame.tag | store::kHolderTag;
    const store::Id total = session.store.find_total(account, 0);
    if (total == store::kNoId) return;
    session.store.add_to(total, Event::lock, 1, weight);
    add_to_lock_timeline(session, total, thread.events.blame_off_timeline += weight, monotonic_now());
  });
}

[[gnu::noipa]] int release_and_charge(int (*next)(void*), void* lock) {
  const Contention::Blame blame = Contention::take_blame(lock);
  const int result = next(lock);
  if (result == 0) charge_holder(lock, blame, caller_frame());
  return result;
}

[[gnu::always_inline]] inline bool is_waited_for(void* lock) noexcept {
  auto& mutex = *static_cast<pthread_mutex_t*>(lock);
  return __builtin_expect(static_cast<long>(may_have_waiters(mutex)), 0) != 0 && unlock_wakes(mutex);
}

/// A wait for a condition releases its mutex inside, and may never return. So here the stack is taken first.
template <class... Rest>
[[gnu::always_inline]] inline int wait_for_condition(int (*next)(void*, void*, Rest...), void* condition, void* mutex,
                                                     Rest... rest) {
  if (is_waited_for(mutex)) charge_holder(mutex, Contention::take_blame(mutex), caller_frame());
  return next(condition, mutex, rest...);
}

/// A semaphore has a holder only where it serves as a lock: where the thread that posts took a token before.
bool gives_token_back(const void* semaphore) noexcept {
  return this_thread != nullptr && acquisition_of(*this_thread, semaphore).lock == semaphore;
}

}  // namespace

STACKTAP_EVENT_HOOK(kLockHooks, int, pthread_mutex_unlock, (void* lock)) {
  const auto next = STACKTAP_BOUND(pthread_mutex_unlock);
  return is_waited_for(lock) ? release_and_charge(next, lock) : next(lock);
}

STACKTAP_EVENT_HOOK(kLockHooks, int, pthread_rwlock_unlock, (void* lock)) {
  const auto next = STACKTAP_BOUND(pthread_rwlock_unlock);
  return unlock_wakes(*static_cast<pthread_rwlock_t*>(lock)) ? release_and_charge(next, lock) : next(lock);
}

STACKTAP_EVENT_HOOK(kLockHooks, int, sem_post, (void* lock)) {
  const auto next = STACKTAP_BOUND(sem_post);
  return unlock_wakes(*static_cast<sem_t*>(lock)) && gives_token_back(lock) ? release_and_charge(next, lock)
                                                                            : next(lock);
}

STACKTAP_EVENT_HOOK(kLockHooks, int, pthread_cond_wait, (void* condition, void* mutex)) {
  return wait_for_condition(STACKTAP_BOUND(pthread_cond_wait), condition, mutex);
}
STACKTAP_EVENT_HOOK(kLockHooks, int, pthread_cond_timedwait, (void* condition, void* mutex, const timespec* deadline)) {
  return wait_for_condition(STACKTAP_BOUND(pthread_cond_timedwait), condition, mutex, deadline);
}
STACKTAP_EVENT_HOOK(kLockHooks, int, pthread_cond_clockwait,
                    (void* condition, void* mutex, clockid_t clock, const timespec* deadline)) {
  return wait_for_condition(STACKTAP_BOUND(pthread_cond_clockwait), condition, mutex, clock, deadline);
}

}  // namespace stacktap::agent

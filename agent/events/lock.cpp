// The `lock` event: every wait for a contended lock. The stack is taken before the thread blocks, so all that is left
// to do while it holds the lock is to read the clock and add to a total.
#include "agent/events/lock.h"

#include <unwind.h>

#include "agent/events/call_site.h"
#include "agent/events/contention.h"
#include "agent/glibc/lock_state.h"
#include "agent/patch/hook.h"
#include "agent/process/session_use.h"
#include "agent/sample/loaded_module.h"
#include "core/store/tags.h"

namespace stacktap::agent {

STACKTAP_LIST(pthread_mutex_trylock, kLockHooks);
STACKTAP_LIST(pthread_rwlock_tryrdlock, kLockHooks);
STACKTAP_LIST(pthread_rwlock_trywrlock, kLockHooks);

namespace {

using Kind = store::LockTag::Kind;

store::LockTag tag_of(const void* lock, Kind kind, const Session& session) noexcept {
  const auto address = reinterpret_cast<Address>(lock);
  const auto module = LoadedModule::at(address);
  return {kind, module.has_value(), module ? module->location_of(address, session) : address};
}

/// Charges the calling thread's open wait, if it has one.
[[gnu::noinline]] void end_wait(bool has_lock = false) noexcept {
  ThreadState* thread = this_thread;
  if (thread == nullptr) return;
  Contention* contention = std::exchange(thread->events.contention, nullptr);
  if (std::exchange(thread->events.wait_began, 0) == 0 && contention == nullptr) return;
  const std::uint64_t time = thread->events.wait_ended = monotonic_now();
  if (contention != nullptr) contention->leave(time, has_lock);
  const SessionUse use;
  store::ThreadSlot* slot = thread->slot;
  if (!use || slot == nullptr) return;
  const store::WriteSection section(slot);
  // The recorder moves both on when a part ends during the wait.
  const std::uint64_t since = slot->waiting_since.exchange(0);
  const std::uint64_t part_and_total = slot->waiting_total;
  if (since == 0 || since > time) return;
  const Session session = use->in_part(static_cast<std::uint32_t>(part_and_total >> 32U));
  const auto total = static_cast<store::Id>(part_and_total);
  session.store.add_to(total, Event::lock, 1, time - since);
  add_to_lock_timeline(session, total, thread->events.wait_off_timeline += time - since, time);
}

void end_wait_at_jump() noexcept {
  const ThreadState* thread = this_thread;
  if (thread == nullptr || thread->events.wait_began == 0) return;
  end_wait();
  if (const SessionUse use; use && thread->slot != nullptr) thread->slot->waiting_since = store::kWaitWasLeft;
}

/// The wait is kept in the thread's slot, so that one that outlasts the profile, as in a deadlock, is in it.
bool begin_wait(const void* lock, Kind kind, const unwind::Frame& caller, std::uint64_t since) noexcept {
  bool begun = false;
  sample_in_hook([&](ThreadState& thread, const Session& session) {
    if (!session.plan().records(Event::lock) || thread.slot == nullptr) return;
    store::Account account = account_at(caller, thread, session, Event::lock);
    account.tag = tag_of(lock, kind, session).pack();
    const store::Id total = session.store.find_total(account, 1);
    thread.slot->waiting_total.store(std::uint64_t{session.store.part()} << 32U | total, std::memory_order_release);
    thread.slot->waiting_since.store(since, std::memory_order_release);
    thread.events.wait_began = since;
    thread.events.contention = Contention::join(lock, account.tag, since);
    begun = true;
  });
  return begun;
}

/// A signal handler ends the wait that it interrupts if it waits itself, or jumps. If it returns after all, the rest of
/// the call is a wait of its own.
[[gnu::noinline]] void finish_wait(const void* lock, Kind kind, const unwind::Frame& caller, bool has_lock) noexcept {
  const ThreadState* thread = this_thread;
  if (thread != nullptr && thread->events.wait_began == 0 && thread->events.wait_ended != 0) {
    begin_wait(lock, kind, caller, thread->events.wait_ended);
  }
  end_wait(has_lock);
}

template <class... Rest>
[[gnu::noinline]] int wait_for(unwind::Frame caller, Kind kind, int (*next)(void*, Rest...), void* lock, Rest... rest) {
  if (current_session.load(std::memory_order_relaxed) == nullptr) return next(lock, rest...);
  end_wait();
  if (!begin_wait(lock, kind, caller, monotonic_now())) return next(lock, rest...);
  // The unwinder calls this when a cancellation or an exception passes the frame. Unlike a cleanup handler, it leaves
  // nothing behind if the frame is left in another way. 0x1b: a 32-bit distance.
  asm volatile(".cfi_personality 0x1b, stacktap_unwind_wait");
  const int result = next(lock, rest...);
  finish_wait(lock, kind, caller, result == 0 || result == EOWNERDEAD);
  return result;
}

/// A call with a wrong deadline may fail even if the lock is free, so it is passed on as it is.
constexpr bool is_valid() noexcept { return true; }
bool is_valid(const timespec* deadline) noexcept {
  return deadline != nullptr && deadline->tv_nsec >= 0 && deadline->tv_nsec < 1'000'000'000;
}
bool is_valid(clockid_t clock, const timespec* deadline) noexcept {
  return (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME) && is_valid(deadline);
}

// A look at a lock misses the thread that takes it an instant later. So a lock is tried first, but only where that is
// what the call itself does first: in glibc's own function, and for an ordinary lock.

[[gnu::always_inline]] inline int try_lock(const Hook& attempt, void* lock) noexcept {
  return reinterpret_cast<int (*)(void*)>(attempt.copies[kGlibcCopy].next.load(std::memory_order_relaxed))(lock);
}

template <std::size_t Copy, class... Rest>
[[gnu::noipa]] int try_or_wait(int (*next)(void*, Rest...), void* lock, Rest... rest) {
  auto& mutex = *static_cast<pthread_mutex_t*>(lock);
  if (Copy == kGlibcCopy && is_plain(mutex) && is_valid(rest...)) [[likely]] {
    if (const int result = try_lock(entry_of_pthread_mutex_trylock, lock); result != EBUSY) [[likely]]
      return result;
  } else if (this_thread == nullptr || !is_held_by_another(mutex, this_thread->tid)) {
    return next(lock, rest...);
  }
  return wait_for<Rest...>(caller_frame(), Kind::mutex, next, lock, rest...);
}

/// What `kind_of` gives for the mutexes that the hook takes by itself, which saves as much as the hook on the unlock
/// costs. No mutex has it until `check_mutex_layout` has agreed.
constinit std::atomic<int> kind_taken_in_place = INT_MIN;

template <std::size_t Copy, class... Rest>
[[gnu::always_inline]] inline int lock_mutex(int (*next)(void*, Rest...), void* lock, Rest... rest) {
  auto& mutex = *static_cast<pthread_mutex_t*>(lock);
  const ThreadState* thread = note_acquisition(lock);
  if (Copy == kGlibcCopy && sizeof...(Rest) == 0 && thread != nullptr &&
      kind_of(mutex) == kind_taken_in_place.load(std::memory_order_relaxed) && take_if_free(mutex, thread->tid))
      [[likely]] {
    return 0;
  }
  return try_or_wait<Copy, Rest...>(next, lock, rest...);
}

template <std::size_t Copy, bool Writes, class... Rest>
[[gnu::always_inline]] inline int lock_rwlock(int (*next)(void*, Rest...), void* lock, Rest... rest) {
  note_acquisition(lock);
  const Hook& attempt = Writes ? entry_of_pthread_rwlock_trywrlock : entry_of_pthread_rwlock_tryrdlock;
  if (Copy == kGlibcCopy && is_valid(rest...)) [[likely]] {
    if (const int result = try_lock(attempt, lock); result != EBUSY) [[likely]]
      return result;
  } else if (!would_block(*static_cast<pthread_rwlock_t*>(lock), Writes)) {
    return next(lock, rest...);
  }
  return wait_for<Rest...>(caller_frame(), Kind::rwlock, next, lock, rest...);
}

/// `sem_trywait` is no cancellation point and sets errno, so it is never tried.
template <std::size_t Copy, class... Rest>
[[gnu::always_inline]] inline int take_token(int (*next)(void*, Rest...), void* semaphore, Rest... rest) {
  note_acquisition(semaphore);
  if (has_token(*static_cast<sem_t*>(semaphore))) return next(semaphore, rest...);
  return wait_for<Rest...>(caller_frame(), Kind::semaphore, next, semaphore, rest...);
}

}  // namespace

extern "C" [[gnu::used, gnu::retain]] _Unwind_Reason_Code stacktap_unwind_wait(int /*version*/,
                                                                               _Unwind_Action actions) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) end_wait();
  return _URC_CONTINUE_UNWIND;
}

#define STACKTAP_WAITS(plain, timed, clocked, ...)                                                               \
  STACKTAP_EVENT_HOOK(kLockHooks, int, plain, (void* lock)) { return __VA_ARGS__(STACKTAP_BOUND(plain), lock); } \
  STACKTAP_EVENT_HOOK(kLockHooks, int, timed, (void* lock, const timespec* deadline)) {                          \
    return __VA_ARGS__(STACKTAP_BOUND(timed), lock, deadline);                                                   \
  }                                                                                                              \
  STACKTAP_EVENT_HOOK(kLockHooks, int, clocked, (void* lock, clockid_t clock, const timespec* deadline)) {       \
    return __VA_ARGS__(STACKTAP_BOUND(clocked), lock, clock, deadline);                                          \
  }
STACKTAP_WAITS(pthread_mutex_lock, pthread_mutex_timedlock, pthread_mutex_clocklock, lock_mutex<Copy>)
STACKTAP_WAITS(pthread_rwlock_rdlock, pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, lock_rwlock<Copy, false>)
STACKTAP_WAITS(pthread_rwlock_wrlock, pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, lock_rwlock<Copy, true>)
STACKTAP_WAITS(sem_wait, sem_timedwait, sem_clockwait, take_token<Copy>)

void check_mutex_layout() noexcept {
  const auto in_glibc = [](const char* name) {
    return reinterpret_cast<int (*)(pthread_mutex_t*)>(hook_named(name).copies[kGlibcCopy].next.load());
  };
  const auto lock = in_glibc("pthread_mutex_lock");
  const auto unlock = in_glibc("pthread_mutex_unlock");
  pthread_mutex_t theirs = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_t ours = PTHREAD_MUTEX_INITIALIZER;
  if (lock == nullptr || unlock == nullptr || lock(&theirs) != 0) return;
  const bool is_same = take_if_free(ours, theirs.__data.__owner) && std::ranges::equal(ours.__size, theirs.__size);
  if (unlock(&theirs) == 0 && is_same) kind_taken_in_place = 0;
}

// The ways for a signal handler to leave a wait without unwinding. Each has at most two arguments, in registers.
#define STACKTAP_JUMP(name)                                                 \
  STACKTAP_EVENT_HOOK(kJumpHooks, int, name, (void* first, void* second)) { \
    end_wait_at_jump();                                                     \
    return STACKTAP_BOUND(name)(first, second);                             \
  }
STACKTAP_JUMP(longjmp)
STACKTAP_JUMP(_longjmp)
STACKTAP_JUMP(siglongjmp)
STACKTAP_JUMP(__longjmp_chk)
STACKTAP_JUMP(setcontext)
STACKTAP_JUMP(swapcontext)

}  // namespace stacktap::agent

// Every kind of lock, and every way out of a wait.
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <thread>

#include "tests/corpus/cases/harness.h"

namespace corpus {
namespace {

void set_up(pthread_mutex_t& mutex, int type, int robustness, int protocol) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, type);
  pthread_mutexattr_setrobust(&attributes, robustness);
  pthread_mutexattr_setprotocol(&attributes, protocol);
  expect(pthread_mutex_init(&mutex, &attributes) == 0);
}

void lock_after_owner_died(int protocol) {
  const timespec long_ago{};
  for (pthread_mutex_t mutex; keep_going(); burn(20)) {
    set_up(mutex, PTHREAD_MUTEX_DEFAULT, PTHREAD_MUTEX_ROBUST, protocol);
    on_threads(1, [&] { expect(pthread_mutex_lock(&mutex) == 0); });
    expect(pthread_mutex_lock(&mutex) == EOWNERDEAD && pthread_mutex_unlock(&mutex) == 0);
    for (int i = 0; i < 2; ++i) {
      expect(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
      expect(pthread_mutex_timedlock(&mutex, &long_ago) == ENOTRECOVERABLE);
    }
  }
}

CORPUS_CASE(robust_mutex_is_dead) { lock_after_owner_died(PTHREAD_PRIO_NONE); }
CORPUS_CASE(robust_priority_mutex_is_dead) { lock_after_owner_died(PTHREAD_PRIO_INHERIT); }

void contend(int robustness, int protocol) {
  static pthread_mutex_t mutex;
  static int holders;
  set_up(mutex, PTHREAD_MUTEX_DEFAULT, robustness, protocol);
  on_threads(3, [] {
    while (keep_going()) {
      corpus_wait([] { expect(pthread_mutex_lock(&mutex) == 0 && ++holders == 1); });
      // On a crowded machine the others may take a while to come and wait, which the lock word shows.
      const auto has_waiters = [] { return mutex.__data.__lock < 0 || mutex.__data.__lock == 2; };
      usleep(100);
      for (int turn = 0; turn < 100 && !has_waiters(); ++turn) usleep(100);
      expect(--holders == 0 && pthread_mutex_unlock(&mutex) == 0);
      burn(2);
    }
  });
}

CORPUS_CASE(contends_for_a_mutex, .waits = true) { contend(PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE); }
CORPUS_CASE(contends_for_a_robust_mutex, .waits = true) { contend(PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE); }
CORPUS_CASE(contends_for_a_priority_mutex, .waits = true) { contend(PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT); }

// The last user may unmap a lock the moment that it has it, while the one before is still in its unlock.
CORPUS_CASE(unmaps_a_lock_right_after_its_unlock) {
  struct Shared {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int users = 2;
  };
  while (keep_going()) {
    auto* shared =
        new (mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) Shared;
    on_threads(2, [shared] {
      expect(pthread_mutex_lock(&shared->mutex) == 0);
      const bool is_last = --shared->users == 0;
      if (!is_last) usleep(300);
      expect(pthread_mutex_unlock(&shared->mutex) == 0);
      if (is_last) expect(pthread_mutex_destroy(&shared->mutex) == 0 && munmap(shared, sizeof(Shared)) == 0);
    });
    burn(20);
  }
}

CORPUS_CASE(cancels_a_wait_for_a_condition) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  static std::atomic<bool> is_held;
  const auto victim = [](void*) -> void* {
    const struct Held {
      Held() { expect(pthread_mutex_lock(&mutex) == 0), is_held = true; }
      ~Held() { expect(pthread_mutex_unlock(&mutex) == 0); }
    } held;
    burn(5);
    while (pthread_cond_wait(&never, &mutex) == 0) continue;
    return nullptr;
  };
  for (pthread_t thread{}; keep_going(); burn(15)) {
    void* result = nullptr;
    expect(pthread_create(&thread, nullptr, victim, nullptr) == 0);
    while (!is_held.exchange(false)) usleep(50);
    expect(pthread_mutex_lock(&mutex) == 0 && pthread_cancel(thread) == 0 && pthread_mutex_unlock(&mutex) == 0);
    expect(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
  }
}

CORPUS_CASE(locks_give_their_errors) {
  pthread_mutex_t checked;
  pthread_mutex_t recursive;
  pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
  set_up(checked, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
  set_up(recursive, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
  const timespec long_ago{};
  const timespec wrong{.tv_sec = 0, .tv_nsec = -1};
  while (keep_going()) {
    errno = EDOM;
    expect(pthread_mutex_lock(&checked) == 0 && pthread_mutex_lock(&checked) == EDEADLK);
    expect(pthread_mutex_lock(&recursive) == 0 && pthread_mutex_timedlock(&recursive, &long_ago) == 0);
    expect(pthread_rwlock_timedwrlock(&table, &wrong) == EINVAL);
    expect(pthread_rwlock_wrlock(&table) == 0 && pthread_rwlock_rdlock(&table) == EDEADLK && errno == EDOM);
    on_threads(1, [&] { expect(pthread_mutex_timedlock(&checked, &long_ago) == ETIMEDOUT); });
    for (pthread_mutex_t* held : {&checked, &recursive, &recursive}) expect(pthread_mutex_unlock(held) == 0);
    expect(pthread_mutex_unlock(&recursive) == EPERM && pthread_rwlock_unlock(&table) == 0);
    expect(pthread_mutex_clocklock(&checked, CLOCK_THREAD_CPUTIME_ID, &long_ago) == EINVAL);
    burn(20);
  }
}

void wait_for_ever() {
  sem_t never;
  sem_init(&never, 0, 0);
  corpus_wait([&] { sem_wait(&never); });
  expect(false);
}

CORPUS_CASE(jumps_out_of_a_wait, .waits = true) {
  static sigjmp_buf landing;
  handle(SIGALRM, [](int) { siglongjmp(landing, 1); });
  await_profiler();
  sigsetjmp(landing, 1);
  burn(20);
  if (keep_going()) ualarm(1000, 0), wait_for_ever();
}

// Whatever the wait left on its stack is overwritten before the thread unwinds.
CORPUS_CASE(switches_out_of_a_wait, .waits = true) {
  static ucontext_t landing;
  static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&held);
  handle(SIGALRM, [](int) { setcontext(&landing); });
  await_profiler();
  set_mask(set_of({SIGALRM}));
  on_threads(1, [] {
    set_mask(set_of({}));
    getcontext(&landing);
    burn(20);
    if (keep_going()) ualarm(1000, 0), corpus_wait([] { pthread_mutex_lock(&held); });
    pthread_exit(nullptr);
  });
}

/// Cancels a waiting thread after `meanwhile`. Its destructors must run.
void cancel_waiter(const Body& meanwhile) {
  static std::atomic<bool> destroyed;
  struct Watched {
    ~Watched() { destroyed = true; }
  };
  const auto victim = [](void*) -> void* {
    const Watched watched;
    return wait_for_ever(), nullptr;
  };
  pthread_t thread{};
  void* result = nullptr;
  expect(pthread_create(&thread, nullptr, victim, nullptr) == 0);
  meanwhile();
  expect(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
  expect(result == PTHREAD_CANCELED && destroyed.exchange(false));
}

CORPUS_CASE(cancels_a_wait, .waits = true) {
  while (keep_going()) cancel_waiter([] { burn(20), usleep(200); });
}

// An attach borrows the first thread to load the agent, so the cancellation finds it in the trampoline.
CORPUS_CASE(cancels_as_soon_as_a_library_is_loaded) {
  static std::atomic<bool> destroyed;
  const struct Watched {
    ~Watched() { destroyed = true; }
  } watched;
  cancel_waiter([] {});  // The first one loads a library itself.
  std::thread([first = pthread_self()] {
    const volatile link_map* last = _r_debug.r_map;
    while (last->l_next != nullptr) last = last->l_next;
    usleep(2000);
    while (last->l_next == nullptr && keep_going()) burn();
    expect(pthread_cancel(first) == 0 && pthread_join(first, nullptr) == 0 && destroyed);
    burn_to_the_end();
    declare_done();
  }).detach();
  wait_for_ever();
}

}  // namespace
}  // namespace corpus

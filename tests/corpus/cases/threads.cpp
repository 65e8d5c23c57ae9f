// Threads, and the stacks that they run on.
#include <alloca.h>
#include <pthread.h>
#include <sys/mman.h>
#include <threads.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <csetjmp>
#include <filesystem>
#include <thread>

#include "tests/corpus/cases/harness.h"

namespace corpus {
namespace {

constexpr std::size_t kKiB = 1024;

CORPUS_CASE(short_threads) {
  while (keep_going()) on_threads(4, [] { burn(3); });
}

CORPUS_CASE(c11_threads) {
  while (keep_going()) {
    thrd_t thread{};
    int result = 0;
    expect(thrd_create(
               &thread, [](void*) { return burn(20), -7; }, nullptr) == thrd_success);
    expect(thrd_join(thread, &result) == thrd_success && result == -7);
  }
}

CORPUS_CASE(many_threads) {
  constexpr int kThreads = 300;
  static pthread_barrier_t all_alive;
  pthread_barrier_init(&all_alive, nullptr, kThreads);
  const auto body = [] {
    if (pthread_barrier_wait(&all_alive) != 0) await_profiler();
    pthread_barrier_wait(&all_alive);
    burn(2 * slowdown());  // Longer than the short interval, however the threads take turns.
    burn_to_the_end();
  };
  on_threads(kThreads, body, 256 * kKiB);
}

CORPUS_CASE(first_thread_ends_first) {
  expect(atexit(declare_done) == 0);
  std::thread(burn_to_the_end).detach();
  pthread_exit(nullptr);
}

CORPUS_CASE(exit_while_threads_work) {
  for (int i = 0; i < 3; ++i) {
    std::thread([] {
      for (;;) burn();
    }).detach();
  }
  burn_to_the_end();
}

CORPUS_CASE(insists_on_one_thread, .needs_one_thread = true) {
  while (keep_going()) {
    expect(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) == 1);
    burn(10);
  }
}

CORPUS_CASE(work_in_key_destructors) {
  static pthread_key_t key;
  expect(pthread_key_create(&key, [](void*) { burn(50); }) == 0);
  while (keep_going()) on_threads(1, [] { pthread_setspecific(key, &key); });
}

void cancel_repeatedly(void* (*victim)(void*)) {
  while (keep_going()) {
    pthread_t thread{};
    void* result = nullptr;
    expect(pthread_create(&thread, nullptr, victim, nullptr) == 0);
    burn(10);
    expect(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
  }
}

CORPUS_CASE(deferred_cancellation) {
  cancel_repeatedly([](void*) -> void* {
    set_mask(all_signals());
    const sigset_t awaited = set_of({SIGUSR1});
    burn(5);
    for (int signal = 0;;) sigwait(&awaited, &signal);
  });
}

CORPUS_CASE(asynchronous_cancellation) {
  cancel_repeatedly([](void*) -> void* {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);  // NOLINT(cert-pos47-c,concurrency-*)
    for (;;) burn();
  });
}

void work_with_room_left(std::size_t room) {
  pthread_attr_t attributes;
  void* low = nullptr;
  std::size_t size = 0;
  expect(pthread_getattr_np(pthread_self(), &attributes) == 0 && pthread_attr_getstack(&attributes, &low, &size) == 0);
  void* filler = alloca(static_cast<char*>(__builtin_frame_address(0)) - static_cast<char*>(low) - 256 - room);
  asm volatile("" : : "r"(filler) : "memory");
  burn_to_the_end();
  asm volatile("" : : "r"(filler) : "memory");
}

CORPUS_CASE(stack_with_little_left) {
  on_threads(
      2, [] { work_with_room_left(kLittleRoom); }, PTHREAD_STACK_MIN);
}

CORPUS_CASE(stack_with_8k_left) {
  on_threads(
      2, [] { work_with_room_left(8 * kKiB); }, std::max<std::size_t>(64 * kKiB, PTHREAD_STACK_MIN));
}

CORPUS_CASE(large_stack_with_little_left) {
  on_threads(
      2, [] { work_with_room_left(kLittleRoom); }, 1024 * kKiB);
}

CORPUS_CASE(stacks_that_the_program_unmaps) {
  constexpr std::size_t kSize = 128 * kKiB;
  while (keep_going()) {
    char* stack = guarded_memory(kSize);
    pthread_attr_t attributes;
    pthread_t thread{};
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, kSize);
    expect(pthread_create(
               &thread, &attributes, [](void*) -> void* { return burn(20), nullptr; }, nullptr) == 0);
    expect(pthread_join(thread, nullptr) == 0 && munmap(stack, kSize) == 0);
  }
}

stack_t install_signal_stack(std::size_t size) {
  const stack_t stack{.ss_sp = guarded_memory(size), .ss_flags = 0, .ss_size = size};
  expect(sigaltstack(&stack, nullptr) == 0);
  return stack;
}

void work_with_signal_stack(std::size_t size) {
  on_threads(2, [size] {
    const stack_t own = install_signal_stack(size);
    for (stack_t seen{}; keep_going(); burn(10)) {
      expect(sigaltstack(nullptr, &seen) == 0 && seen.ss_sp == own.ss_sp && seen.ss_size == size && seen.ss_flags == 0);
    }
  });
}

CORPUS_CASE(smallest_signal_stack) { work_with_signal_stack(kSmallestSignalStack); }
CORPUS_CASE(signal_stack_of_8k) { work_with_signal_stack(8 * kKiB); }

CORPUS_CASE(no_signal_stack) {
  for (stack_t seen{}; keep_going(); burn(10)) expect(sigaltstack(nullptr, &seen) == 0 && seen.ss_flags == SS_DISABLE);
}

void work_on_and_off_signal_stack(std::size_t size) {
  static stack_t own;
  own = install_signal_stack(size);
  const auto handler = [](int) {
    const char* here = static_cast<char*>(__builtin_frame_address(0));
    expect(static_cast<std::size_t>(here - static_cast<char*>(own.ss_sp)) < own.ss_size);
    burn();
  };
  handle(SIGUSR1, handler, SA_ONSTACK);
  while (keep_going()) burn(2), expect(raise(SIGUSR1) == 0);
}

CORPUS_CASE(handler_on_a_roomy_signal_stack) { work_on_and_off_signal_stack(64 * kKiB); }
CORPUS_CASE(handler_on_a_tight_signal_stack) { work_on_and_off_signal_stack(sysconf(_SC_MINSIGSTKSZ) + 2 * kKiB); }

[[gnu::noipa]] void overflow(std::size_t depth) {
  std::array<char, 512> frame;
  if (depth != SIZE_MAX) overflow(depth + 1);
  asm volatile("" : : "r"(frame.data()) : "memory");
}

CORPUS_CASE(recovers_from_stack_overflow) {
  static sigjmp_buf landing;
  handle(
      SIGSEGV, [](int) { siglongjmp(landing, 1); }, SA_ONSTACK);
  const auto body = [] {
    install_signal_stack(64 * kKiB);
    sigsetjmp(landing, 1);
    burn();
    if (keep_going()) overflow(0);
  };
  on_threads(1, body, 256 * kKiB);
}

}  // namespace
}  // namespace corpus

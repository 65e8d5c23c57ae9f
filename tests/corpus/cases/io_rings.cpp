// Waits in `io_uring_enter`, which does the kernel's deferred work and so meets a tick's signal.
// Where io_uring is switched off these only work, and tests/agent/kernel_time_test.cpp says that it was skipped.
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "core/arch/native/machine.h"
#include "tests/corpus/cases/harness.h"

namespace corpus {
namespace {

class Ring {
 public:
  Ring() : fd(static_cast<int>(syscall(SYS_io_uring_setup, kEntries, &layout_))) {
    if (fd < 0) return;
    const auto map = [this](off_t part) { return mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, part); };
    queues_ = static_cast<unsigned*>(map(IORING_OFF_SQ_RING));
    requests_ = static_cast<io_uring_sqe*>(map(IORING_OFF_SQES));
  }

  void add(std::uint8_t operation, const void* argument = nullptr) {
    const unsigned slot = word(layout_.sq_off.tail) % kEntries;
    requests_[slot] = {};
    requests_[slot].opcode = operation;
    requests_[slot].addr = reinterpret_cast<std::uintptr_t>(argument);
    requests_[slot].len = argument != nullptr ? 1 : 0;
    word(layout_.sq_off.array + slot * sizeof slot) = slot;
    ++word(layout_.sq_off.tail);
  }

  unsigned take_completions() {
    const unsigned tail = word(layout_.cq_off.tail);
    return tail - word(layout_.cq_off.head).exchange(tail);
  }

  /// Past every hook, as liburing makes the call.
  [[nodiscard]] long wait(unsigned submit, unsigned complete, const io_uring_getevents_arg* limit = nullptr) const {
    const unsigned all_flags = flags | IORING_ENTER_GETEVENTS | (limit != nullptr ? IORING_ENTER_EXT_ARG : 0);
    return stacktap::agent::raw_syscall(SYS_io_uring_enter, fd, submit, complete, all_flags, limit, sizeof *limit);
  }

 private:
  static constexpr unsigned kEntries = 8;
  [[nodiscard]] std::atomic_ref<unsigned> word(std::size_t offset) const {
    return std::atomic_ref(queues_[offset / sizeof(unsigned)]);
  }

  io_uring_params layout_{};
  unsigned* queues_ = nullptr;
  io_uring_sqe* requests_ = nullptr;

 public:
  int fd;
  unsigned flags = 0;
};

constexpr __kernel_timespec kShortWait{0, 20'000};

/// The agent treats a thread differently once it has seen it wait, so each round has a new one.
void wait_on_new_threads(const std::function<void(Ring&)>& wait) {
  const auto wait_often = [&] {
    Ring ring;
    for (int turn = 0; turn < 40; ++turn, burn()) {
      for (int call = 0; call < 10 && ring.fd >= 0; ++call) wait(ring);
    }
  };
  while (keep_going()) on_threads(1, wait_often);
}

CORPUS_CASE(ring_submits_and_waits) {
  wait_on_new_threads([](Ring& ring) {
    ring.add(IORING_OP_TIMEOUT, &kShortWait);
    expect(ring.wait(1, 1) == 1 && ring.take_completions() == 1);
  });
}

CORPUS_CASE(ring_waits_through_libc) {
  wait_on_new_threads([](Ring& ring) {
    ring.add(IORING_OP_TIMEOUT, &kShortWait);
    expect(syscall(SYS_io_uring_enter, ring.fd, 1, 0, 0, nullptr, 0) == 1);
    expect(syscall(SYS_io_uring_enter, ring.fd, 0, 1, IORING_ENTER_GETEVENTS, nullptr, 0) == 0);
    expect(ring.take_completions() == 1);
  });
}

CORPUS_CASE(ring_waits_for_two) {
  await_profiler();
  wait_on_new_threads([](Ring& ring) {
    ring.add(IORING_OP_NOP);
    ring.add(IORING_OP_TIMEOUT, &kShortWait);
    expect(ring.wait(2, 2) == 2 && ring.take_completions() == 2);
  });
}

CORPUS_CASE(registered_ring_waits_out_its_timeout) {
  wait_on_new_threads([](Ring& ring) {
    constexpr unsigned kRegisterRing = 20;  // Since Linux 5.18.
    constexpr unsigned kRegisteredRing = 16;
    io_uring_rsrc_update slot{.offset = ~0U, .resv = 0, .data = static_cast<unsigned>(ring.fd)};
    if (ring.flags == 0 && syscall(SYS_io_uring_register, ring.fd, kRegisterRing, &slot, 1) == 1) {
      ring.fd = static_cast<int>(slot.offset);
      ring.flags = kRegisteredRing;
    }
    io_uring_getevents_arg limit{};
    limit.ts = reinterpret_cast<std::uintptr_t>(&kShortWait);
    const auto start = std::chrono::steady_clock::now();
    expect(ring.wait(0, 1, &limit) == -ETIME);
    expect(std::chrono::steady_clock::now() - start >= std::chrono::nanoseconds(kShortWait.tv_nsec));
  });
}

CORPUS_CASE(alarm_ends_a_wait_in_a_ring) {
  static std::atomic<int> alarms = 0;
  handle(
      SIGALRM, [](int /*signal*/) { ++alarms; }, SA_RESTART);
  const Ring ring;
  await_profiler();
  // A period that divided the kernel's tick could leave the thread asleep at every tick, and so without a sample.
  const itimerval often = every(237);
  expect(setitimer(ITIMER_REAL, &often, nullptr) == 0);
  for (; keep_going(); burn()) {
    const int before = alarms;
    expect(ring.fd < 0 || (ring.wait(0, 1) == -EINTR && alarms != before));
  }
  alarm(0);
}

}  // namespace
}  // namespace corpus

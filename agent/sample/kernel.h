// System calls and glibc internals, in forms that a signal handler may use.
#pragma once

#include <sys/syscall.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <ctime>

#include "core/arch/x86_64/machine.h"
#include "core/store/store_file.h"

namespace stacktap::agent {

using unwind::Address;
inline constexpr Address kPage = 4096;

/// Parts of glibc that it exports for its own use, so that nothing interposes them. They are looked up at start-up,
/// since linking to them would tie the agent to one build of glibc.
struct Glibc {
  int (*sigaction)(int, const struct sigaction*, struct sigaction*) = nullptr;
  int (*clock_gettime)(clockid_t, timespec*) = nullptr;
  std::size_t (*least_stack)(const pthread_attr_t*) = nullptr;
  unsigned* thread_count = nullptr;
  std::uintptr_t tid_offset = 0;  ///< In a thread's control block.
  Address first_frame = 0;        ///< The stack pointer that the process began with.
  pid_t first_tid = 0;            ///< The thread that presumably runs on that stack.
  Address fiber_root = 0;         ///< The return address that `makecontext` gives a fiber.
  std::size_t signal_frame_size = 0;
};
inline constinit Glibc glibc;

inline pid_t own_pid() noexcept { return static_cast<pid_t>(raw_syscall(SYS_getpid)); }
inline pid_t own_tid() noexcept { return static_cast<pid_t>(raw_syscall(SYS_gettid)); }

/// 0 if the clock cannot be read.
inline std::uint64_t read_cpu_clock(clockid_t clock) noexcept {
  timespec time{};
  raw_syscall(SYS_clock_gettime, clock, &time);
  return store::nanoseconds_of(time);
}

inline std::uint64_t monotonic_now() noexcept {
  timespec time{};
  glibc.clock_gettime(CLOCK_MONOTONIC, &time);
  return store::nanoseconds_of(time);
}

/// The kernel's three clocks of a thread. The first two advance by whole ticks.
enum class ThreadClock : std::uint8_t { ticks = 0, user_ticks = 1, exact = 2 };

/// `tid` 0 is the calling thread.
constexpr clockid_t clock_of(pid_t tid, ThreadClock kind) noexcept {
  return static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3U | 4U | static_cast<unsigned>(kind));
}

/// A signal mask as the kernel has it.
using Mask = std::uint64_t;
constexpr Mask bit_of(int signal) noexcept { return signal > 0 ? Mask{1} << static_cast<unsigned>(signal - 1) : 0; }
inline Mask& mask_in(sigset_t& set) noexcept { return set.__val[0]; }
inline Mask mask_in(const sigset_t& set) noexcept { return set.__val[0]; }

/// glibc cancels threads with the first, and changes their credentials with the second.
inline constexpr int kCancelSignal = 32;
inline constexpr int kCredentialsSignal = 33;

/// Returns the previous mask.
inline Mask change_mask(int how, Mask mask) noexcept {
  Mask previous = 0;
  raw_syscall(SYS_rt_sigprocmask, how, &mask, &previous, sizeof mask);
  return previous;
}

/// Blocks every signal for its lifetime, and then sets `mask`, which starts as the previous one.
class SignalsBlocked {
 public:
  SignalsBlocked() noexcept : mask(change_mask(SIG_SETMASK, ~Mask{0})) {}
  ~SignalsBlocked() { raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

  Mask mask;
};

/// Whether the page of `address` can be read now. The kernel copies the set before it rejects the invalid operation.
inline bool is_readable(Address address) noexcept {
  return address >= kPage && raw_syscall(SYS_rt_sigprocmask, -1, address & ~(kPage - 1), nullptr, 8) == -EINVAL;
}

}  // namespace stacktap::agent

// System calls, in forms that a signal handler may use.
#pragma once

#include <sys/syscall.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <ctime>

#include "agent/glibc/glibc.h"
#include "core/arch/native/machine.h"
#include "core/store/store_file.h"

namespace stacktap::agent {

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

inline std::uint64_t own_clock(ThreadClock kind) noexcept { return read_cpu_clock(clock_of(0, kind)); }

/// A signal mask as the kernel has it.
using Mask = std::uint64_t;
constexpr Mask bit_of(int signal) noexcept { return signal > 0 ? Mask{1} << static_cast<unsigned>(signal - 1) : 0; }
inline Mask& mask_in(sigset_t& set) noexcept { return set.__val[0]; }
inline Mask mask_in(const sigset_t& set) noexcept { return set.__val[0]; }

inline constexpr Mask kUnblockable = bit_of(SIGKILL) | bit_of(SIGSTOP);

inline bool is_on_stack(const stack_t& stack, Address address) noexcept {
  return address - reinterpret_cast<Address>(stack.ss_sp) < stack.ss_size;
}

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

}  // namespace stacktap::agent

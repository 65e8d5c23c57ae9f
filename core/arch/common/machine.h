// The part of native/machine.h that is the same on every architecture. Include that header.
#pragma once

#include <sys/syscall.h>

#include <cerrno>
#include <csignal>
#include <cstdint>

#include "core/arch/common/register_file.h"

/// Calls `function(argument)` with the stack pointer at `top`.
extern "C" [[gnu::visibility("hidden")]] void stacktap_call_on_stack(void* argument, void (*function)(void*),
                                                                     void* top);

/// What a signal handler returns to.
extern "C" [[gnu::visibility("hidden")]] void stacktap_return_from_signal();

namespace stacktap::agent {

using unwind::Address;
/// The smallest page: what one probe vouches for.
inline constexpr Address kPage = 4096;

/// Returns `-errno` on failure. It leaves `errno` alone, is no cancellation point, and cannot be interposed.
template <class... Arguments>
long raw_syscall(long number, Arguments... arguments) noexcept;

/// The same, to be passed on.
inline constexpr auto kRawSyscall = [](long number, auto... arguments) { return raw_syscall(number, arguments...); };

/// The argument of `rt_sigaction`.
struct KernelAction {
  sighandler_t handler;
  unsigned long flags;
  void (*restorer)();
  std::uint64_t mask;
};
inline constexpr unsigned long kHasRestorer = 0x0400'0000;  // SA_RESTORER

/// Whether the page of `address` can be read now. The kernel copies the set before it rejects the invalid operation.
inline bool is_readable(Address address) noexcept {
  return address >= kPage && raw_syscall(SYS_rt_sigprocmask, -1, address & ~(kPage - 1), nullptr, 8) == -EINVAL;
}

}  // namespace stacktap::agent

// What the handler needs from the CPU and the kernel's calling convention.
#pragma once

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>

#include "core/arch/common/machine.h"
#include "core/arch/native/registers.h"
#include "core/arch/native/thread_block.h"

namespace stacktap::agent {

inline constinit Address kernel_page_size = kPage;
/// What the kernel maps and protects by.
inline Address page_size() noexcept { return kernel_page_size; }

/// Call it first, on a thread of glibc's.
inline void set_up_machine() noexcept {
  kernel_page_size = getauxval(AT_PAGESZ);
  thread_block_size = reinterpret_cast<Address>(__builtin_thread_pointer()) - pthread_self();
}

template <class... Arguments>
long raw_syscall(long number, Arguments... arguments) noexcept {
  // NOLINTNEXTLINE(google-readability-casting): pointers and integers alike.
  const auto [a, b, c, d, e, f] = std::array<long, 6>{(long)arguments...};  // No call may come between the next lines.
  register long call asm("x8") = number;
  register long first asm("x0") = a;
  register long second asm("x1") = b;
  register long third asm("x2") = c;
  register long fourth asm("x3") = d;
  register long fifth asm("x4") = e;
  register long sixth asm("x5") = f;
  // To go on with a sleep, the kernel puts another number in x8.
  asm volatile("svc #0"
               : "+r"(first), "+r"(call)
               : "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
               : "memory");
  return first;
}

/// Every kernel that has larger frames says so.
inline std::size_t largest_signal_frame() noexcept { return 5120; }

/// The vDSO has no function for it.
inline std::uint32_t current_cpu() noexcept {
  std::uint32_t cpu = 0;
  raw_syscall(SYS_getcpu, &cpu);
  return cpu;
}

/// Fields of glibc's thread control block, for the versions before 2.34 and 2.32, which do not export them.
inline constexpr std::uintptr_t kOldTidOffset = kTidInThreadBlock;
inline constexpr std::uintptr_t kMultipleThreadsOffset = 0;

/// A 32-bit field of the thread's control block.
inline std::int32_t thread_block_field(std::uintptr_t offset) noexcept {
  return *reinterpret_cast<const volatile std::int32_t*>(own_thread_block() + offset);
}

}  // namespace stacktap::agent

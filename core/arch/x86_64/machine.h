// What the handler needs from the CPU and the kernel's calling convention.
#pragma once

#include <cpuid.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>

#include "core/arch/common/machine.h"
#include "core/arch/native/registers.h"

namespace stacktap::agent {

/// What the kernel maps and protects by.
constexpr Address page_size() noexcept { return kPage; }

/// Call it first, on a thread of glibc's.
inline void set_up_machine() noexcept {}

template <class... Arguments>
long raw_syscall(long number, Arguments... arguments) noexcept {
  // NOLINTNEXTLINE(google-readability-casting): pointers and integers alike.
  const std::array<long, 6> values{(long)arguments...};
  register long fourth asm("r10") = values[3];
  register long fifth asm("r8") = values[4];
  register long sixth asm("r9") = values[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(values[0]), "S"(values[1]), "d"(values[2]), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

/// For a kernel that does not say: the registers that are enabled, and the rest of the frame.
inline std::size_t largest_signal_frame() noexcept {
  constexpr unsigned kSavedStateLeaf = 0xd;
  constexpr unsigned kLegacyState = 512;
  constexpr std::size_t kRestOfFrame = 768;
  std::array<unsigned, 4> answer{};
  __get_cpuid_count(kSavedStateLeaf, 0, &answer.front(), &answer[1], &answer[2], &answer[3]);
  return (answer[1] > kLegacyState ? answer[1] : kLegacyState) + kRestOfFrame;
}

/// The kernel keeps the CPU's number in the limit of a segment, where the vDSO reads it too.
inline std::uint32_t current_cpu() noexcept {
  constexpr std::uint32_t kPerCpuSegment = 0x7b;
  std::uint32_t limit = 0;
  asm volatile("lsl %1, %0" : "+r"(limit) : "r"(kPerCpuSegment) : "cc");
  return limit & 0xfffU;
}

/// Fields of glibc's thread control block, for the versions before 2.34 and 2.32, which do not export them.
inline constexpr std::uintptr_t kOldTidOffset = 0x2d0;
inline constexpr std::uintptr_t kMultipleThreadsOffset = 0x18;

/// A 32-bit field of the thread's control block.
inline std::int32_t thread_block_field(std::uintptr_t offset) noexcept {
  std::int32_t value = 0;
  asm volatile("movl %%fs:(%1), %0" : "=r"(value) : "r"(offset));
  return value;
}

}  // namespace stacktap::agent

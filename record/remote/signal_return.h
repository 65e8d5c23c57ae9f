// Knows the code that a signal handler returns to by its bytes, whether or not it has unwind tables.
#pragma once

#include <array>

#include "record/remote/remote_process.h"

namespace stacktap {

/// `address` is the instruction about to run if `interrupted`, and else the byte before a return address.
[[nodiscard]] inline bool is_signal_return(RemoteMemory& memory, Address address, bool interrupted) {
  using Code = std::array<std::uint8_t, 9>;
  constexpr Code kSignalReturn{0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};  // mov $SYS_rt_sigreturn, %rax; syscall
  constexpr Address kMoveSize = 7;
  const auto starts_at = [&](Address start) { return memory.value_at<Code>(start) == kSignalReturn; };
  return interrupted ? starts_at(address) || starts_at(address - kMoveSize) : starts_at(address + 1);
}

}  // namespace stacktap

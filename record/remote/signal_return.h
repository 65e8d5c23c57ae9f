// Knows the code that a signal handler returns to by its bytes, whether or not it has unwind tables.
#pragma once

#include "core/arch/native/code_patterns.h"
#include "record/remote/remote_process.h"

namespace stacktap {

/// `address` is the instruction about to run if `interrupted`, and else the byte before a return address.
[[nodiscard]] inline bool is_signal_return(RemoteMemory& memory, Address address, bool interrupted) {
  const auto starts_at = [&](Address start) {
    return memory.value_at<unwind::SignalReturn>(start) == unwind::kSignalReturn;
  };
  return interrupted ? starts_at(address) || starts_at(address - unwind::kSignalReturnCall) : starts_at(address + 1);
}

}  // namespace stacktap

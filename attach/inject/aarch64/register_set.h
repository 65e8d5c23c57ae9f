// ptrace's sets of registers.
#pragma once

#include <sys/ptrace.h>
#include <sys/uio.h>

#include <span>

namespace stacktap {

/// Returns how many bytes it read; 0 if the thread is gone, or the CPU has no such registers.
inline std::size_t read_register_set(pid_t tid, long set, std::span<std::byte> into) {
  iovec vector{into.data(), into.size()};
  return ptrace(PTRACE_GETREGSET, tid, set, &vector) == 0 ? vector.iov_len : 0;
}

template <class Registers>
bool write_register_set(pid_t tid, long set, Registers registers) {
  iovec vector{&registers, sizeof registers};
  return ptrace(PTRACE_SETREGSET, tid, set, &vector) == 0;
}

}  // namespace stacktap

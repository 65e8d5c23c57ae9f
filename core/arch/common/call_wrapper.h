// The ways in which the C libraries make system calls.
#pragma once

#include <cstdint>

namespace stacktap {

enum class CallWrapper : std::uint8_t {
  none,         ///< The function that wants the call makes it.
  generic,      ///< glibc's `syscall(2)`, which its own locks never use.
  cancellable,  ///< The one place for all cancellation points, in musl and since glibc 2.41.
};

}  // namespace stacktap

// glibc's control block of a thread, to which its `pthread_t` points.
#pragma once

#include <cstdint>

namespace stacktap {

inline constexpr std::uint64_t kTidInThreadBlock = 0x2d0;
/// The pointers to the blocks of values of `pthread_setspecific`. The first block lies just before them.
inline constexpr std::uint64_t kSpecificBlocksOffset = 0x510;

/// The word at the first of these offsets holds the address of the second.
inline constexpr std::uint64_t kOwnPointerOffset = 0;
inline constexpr std::uint64_t kOwnPointerTarget = 0;

/// For a thread that glibc started.
[[nodiscard]] inline std::uint64_t own_thread_block() noexcept {
  return reinterpret_cast<std::uint64_t>(__builtin_thread_pointer());
}

}  // namespace stacktap

// glibc's control block of a thread, to which its `pthread_t` points.
#pragma once

#include <cstdint>

namespace stacktap {

inline constexpr std::uint64_t kTidInThreadBlock = 0xd0;
/// The pointers to the blocks of values of `pthread_setspecific`. The first block lies just before them.
inline constexpr std::uint64_t kSpecificBlocksOffset = 0x310;

/// The word at the first of these offsets holds the address of the second: the first of those blocks.
inline constexpr std::uint64_t kOwnPointerOffset = kSpecificBlocksOffset;
inline constexpr std::uint64_t kOwnPointerTarget = 0x110;

/// The block ends at the thread pointer, and its size depends on glibc's version. `set_up_machine` sets this.
inline constinit std::uint64_t thread_block_size = 0;

/// For a thread that glibc started.
[[nodiscard]] inline std::uint64_t own_thread_block() noexcept {
  return reinterpret_cast<std::uint64_t>(__builtin_thread_pointer()) - thread_block_size;
}

}  // namespace stacktap

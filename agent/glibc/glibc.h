// What the agent needs of glibc beyond the interface of 2.28's libc.so. It is looked up at start-up, so that one build
// serves every version, and so that nothing interposes it.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <csignal>
#include <cstdint>
#include <ctime>

#include "core/arch/native/machine.h"

namespace stacktap::agent {

/// glibc cancels threads with the first, and changes their credentials with the second.
inline constexpr int kCancelSignal = 32;
inline constexpr int kCredentialsSignal = 33;

struct Glibc {
  // The signal handler calls these three.
  decltype(&::sigaction) sigaction = nullptr;
  decltype(&::clock_gettime) clock_gettime = nullptr;
  decltype(&::_dl_find_object) find_object = nullptr;  ///< Null before 2.35.

  decltype(&::pthread_create) create_thread = nullptr;
  decltype(&::pthread_join) join_thread = nullptr;
  decltype(&::pthread_detach) detach_thread = nullptr;
  decltype(&::pthread_key_create) create_key = nullptr;
  decltype(&::pthread_setspecific) set_specific = nullptr;
  decltype(&::pthread_attr_setstacksize) set_stack_size = nullptr;
  decltype(&::pthread_attr_getsigmask_np) get_start_mask = nullptr;  ///< Null before 2.32, which has no such attribute.
  std::size_t (*least_stack)(const pthread_attr_t*) = nullptr;

  bool has_find_object = false;
  unsigned* thread_count = nullptr;       ///< The process ends when it falls to zero.
  const char* single_threaded = nullptr;  ///< Null before 2.32.
  std::uintptr_t tid_offset = 0;          ///< In a thread's control block.
  std::size_t segments_offset = 0;        ///< Of `l_phdr` in a `link_map`. `l_entry` and `l_phnum` follow it.
  Address first_frame = 0;                ///< The stack pointer that the process began with.
  pid_t first_tid = 0;                    ///< The thread that presumably runs on that stack.
  Address fiber_root = 0;                 ///< The return address that `makecontext` gives a fiber.
  std::size_t signal_frame_size = 0;
};
inline constinit Glibc glibc;

/// Fills `glibc`, and makes `find_module` ready. False if this glibc lacks something.
[[nodiscard]] bool set_up_glibc() noexcept;

/// Whether the process has never started a thread.
[[nodiscard]] bool has_had_one_thread() noexcept;

/// Whether the calling thread, whose id is `tid`, has a control block and thread-local storage of its own.
[[nodiscard]] inline bool is_glibc_thread(pid_t tid) noexcept { return thread_block_field(glibc.tid_offset) == tid; }

}  // namespace stacktap::agent

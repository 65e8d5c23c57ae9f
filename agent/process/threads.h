// Keeps a state for every thread of the process.
#pragma once

#include <pthread.h>

#include "agent/sample/session.h"
#include "agent/sample/thread_state.h"
#include "core/store/slot_bitmap.h"

namespace stacktap::agent {

inline constinit store::SlotBitmap<store::kThreadSlots> used_threads{};

bool set_up_threads() noexcept;

/// Null, with a notice to the recorder, if there is no room.
[[nodiscard]] ThreadState* allocate_state() noexcept;
void free_state(ThreadState& thread) noexcept;

/// A ThreadLock that waits. Hold it with every signal blocked.
class ThreadHeld {
 public:
  explicit ThreadHeld(ThreadState& thread) noexcept;

 private:
  ThreadLock lock_;
};

/// Calls `visit` on each running thread, with its lock held. Block every signal first.
template <class Visit>
void for_each_thread(Visit visit) noexcept {
  used_threads.for_each([&](std::uint32_t index) {
    ThreadState* thread = all_threads[index];
    if (thread == nullptr) return;
    const ThreadHeld held(*thread);
    if (thread->tid != 0) visit(*thread);
  });
}

/// Registers the calling thread, and samples it if a profile is running. Every signal is blocked, and `mask` is what
/// the caller will set. `prepared` is for a thread that has just started. Null if there is no room. Async-signal-safe,
/// and fit for a borrowed thread.
ThreadState* register_own_thread(Mask& mask, ThreadState* prepared = nullptr) noexcept;

/// The state of the calling thread, registered now if need be; null unless `is_active()`. Async-signal-safe.
[[nodiscard]] ThreadState* own_thread() noexcept;

/// Undoes `register_own_thread`, after the profile has ended.
void release_own_thread(Mask& mask) noexcept;

/// Frees the calling thread's state when it ends. Without this, `reap_ended_threads` does.
void watch_own_exit(ThreadState& thread) noexcept;

/// Samples a thread that no hook saw start, from its next tick on.
void adopt_thread(pid_t tid) noexcept;
void reap_ended_threads() noexcept;

/// Moves the calling thread to `wanted_signal`, and waits until nothing can send it the old one.
void move_to_wanted_signal(ThreadState& thread) noexcept;

/// Waits, briefly, for the recorder to stop the perf events that send `signal` to a thread. Hold its lock.
void wait_for_perf_to_leave(const ThreadState& thread, const Session& session, int signal) noexcept;

/// In the child of a `fork`, which has the calling thread alone, and no timers.
void forget_other_threads() noexcept;

}  // namespace stacktap::agent

// Makes a thread ready for samples, and starts and stops its timer. Everything here is async-signal-safe.
#pragma once

#include <csignal>

#include "agent/sample/session.h"
#include "agent/sample/thread_state.h"

namespace stacktap::agent {

/// Every thread is to be taken as one that `waits_in_ring`.
inline constinit std::atomic<bool> has_io_rings = false;

/// Call on the thread itself, with every signal blocked. `mask` and `signal_stack` are the program's, and become
/// what the caller must install.
void register_thread(ThreadState& thread, Mask& mask, stack_t& signal_stack) noexcept;

// For the rest, hold the thread's lock.

/// Starts sampling `thread`, which may be another than the caller. CPU time before `charged_until` is left out.
void enroll(ThreadState& thread, const Session& session, std::uint64_t charged_until) noexcept;

/// Points the timer, and the recorder's perf events, at the signal that the thread takes now.
void retarget(ThreadState& thread, const Session& session) noexcept;

void delete_timer(ThreadState& thread) noexcept;

/// Stops the timer, and asks the recorder to stop the thread's perf events.
void disarm(ThreadState& thread) noexcept;

/// Ends the thread's part in the profile.
void withdraw(ThreadState& thread, const Session& session) noexcept;

/// The thread whose timer sent `info`, or null if it is not from one of the agent's timers.
[[nodiscard]] ThreadState* timer_owner(const siginfo_t& info) noexcept;

/// Makes a further timer, which sends the thread one signal like a tick's after that much real time.
[[nodiscard]] bool start_watchdog(const ThreadState& thread, long nanoseconds, int& timer) noexcept;

}  // namespace stacktap::agent

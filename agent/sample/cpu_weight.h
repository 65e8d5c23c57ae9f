// Decides which signals become CPU samples, and how much time each stands for. Async-signal-safe; hold the thread's
// lock. A weight of 0 means no sample.
#pragma once

#include <cstdint>

#include "agent/sample/session.h"
#include "agent/sample/thread_state.h"

namespace stacktap::agent {

/// For the thread's timer. Alone, its samples add up to the thread's real CPU time. Beside a perf
/// event, which sees user code only, it is a sample only if the tick came in the kernel.
[[nodiscard]] std::uint64_t weigh_tick(ThreadState& thread, const Session& session, int overruns) noexcept;

/// For a tick that `weigh_tick` has made a sample: what the kernel was doing, as a tag of `store/tags.h`.
[[nodiscard]] std::uint64_t tag_of_tick(ThreadState& thread, const ucontext_t& context) noexcept;

/// For the thread's perf event.
[[nodiscard]] std::uint64_t weigh_perf_sample(ThreadState& thread) noexcept;

/// For a thread that is ending. What it used after its last sample goes to the first sample of a thread like it,
/// so threads that are shorter than a tick get their true share between them.
void hand_on_tail(ThreadState& thread, const Session& session) noexcept;

/// For a tick that came in the agent's own time, and for that time. No sample stands for either.
void pass_over_tick(ThreadState& thread, int overruns) noexcept;
void leave_uncharged(ThreadState& thread, std::uint64_t time) noexcept;

}  // namespace stacktap::agent

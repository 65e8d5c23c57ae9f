// The agent's signal handler. Nothing that it can reach allocates, waits for a lock, throws or touches errno.
// Where it cannot go on without waiting, it skips the sample or truncates the stack.
#pragma once

#include <csignal>

namespace stacktap::agent {

struct ThreadState;

void handle_signal(int signal, siginfo_t* info, void* context);

/// Whether one of the agent's timers or perf events sent `info` to the calling thread.
[[nodiscard]] bool is_sampling_signal(const siginfo_t& info) noexcept;

/// Takes a `signal` that the agent sent off the calling thread's pending ones.
void drop_pending_sample(ThreadState& thread, int signal) noexcept;

}  // namespace stacktap::agent

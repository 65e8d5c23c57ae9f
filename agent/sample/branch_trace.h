// Follows a thread through its next branches after a sample, an instruction at a time. Async-signal-safe.
// docs/internals/traces.md says why the program cannot tell.
#pragma once

#include "agent/sample/session.h"
#include "agent/sample/thread_state.h"

namespace stacktap::agent {

/// For each CPU sample of the calling thread, under its lock. When `trace` is due, the sample counts for that too, and
/// `context` is changed so that a trace begins as the handler returns.
void trace_if_due(ThreadState& thread, const Session& session, store::Account account, std::uint64_t weight,
                  ucontext_t& context) noexcept;

/// For a signal that finds the calling thread in a trace, or stepping. Returns whether the signal is dealt with.
/// Otherwise the trace is over, and `context` is as the program had it.
[[nodiscard]] bool follow_trace(ThreadState& thread, siginfo_t& info, ucontext_t& context) noexcept;

/// Call it before a handler of the program's gets `context`.
void end_any_trace(ucontext_t& context) noexcept;

}  // namespace stacktap::agent

// When a thread may be stepped without the program or a debugger finding out. Async-signal-safe.
#pragma once

#include <optional>

#include "agent/sample/session.h"
#include "agent/sample/thread_state.h"

namespace stacktap::agent {

/// As a profile begins: takes SIGTRAP, and has the program's handlers of faults relayed, if it has traces.
void prepare_signals_for_traces(const Plan& plan) noexcept;

/// For the calling thread, in the handler of a sample.
[[nodiscard]] std::optional<store::Loss> obstacle_to_tracing(const ThreadState& thread, const Session& session,
                                                             const ucontext_t& context) noexcept;

/// It lets in only those signals whose handlers are known to end the trace first.
[[nodiscard]] Mask mask_in_trace(const ThreadState& thread, Mask program) noexcept;

/// Whether the program would be in a handler by now, were the thread not traced. Call it with every signal blocked.
[[nodiscard]] bool has_signal_waiting(const ThreadState& thread, Mask program) noexcept;

[[nodiscard]] bool program_uses_traps() noexcept;

}  // namespace stacktap::agent

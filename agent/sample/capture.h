// Turns the calling thread's stack into a sample in the store. Async-signal-safe: never allocates or waits.
// Hold the thread's lock, and run on the agent's stack.
#pragma once

#include "agent/sample/session.h"
#include "agent/sample/thread_state.h"
#include "core/arch/native/registers.h"

namespace stacktap::agent {

struct CapturedStack {
  store::InternedStack stack;
  std::size_t depth;          ///< Frames walked, which may be more than were kept.
  bool awaits_rules = false;  ///< It had to guess, where the recorder is still looking for rules.
};

/// Walks from `registers` and interns the result. `interrupted` is false if their pc is a return address.
[[nodiscard]] CapturedStack capture_stack(ThreadState& thread, const Session& session, Event event,
                                          const unwind::Registers& registers, bool interrupted) noexcept;

/// Where a sample of the calling thread goes. The thread gets its record in the store with its first one.
[[nodiscard]] store::Account account_for(ThreadState& thread, const Session& session, Event event,
                                         store::InternedStack stack) noexcept;

/// Charges one sample of `weight` to `stack` in the calling thread.
void record_sample(ThreadState& thread, const Session& session, Event event, store::InternedStack stack,
                   std::uint64_t weight) noexcept;

}  // namespace stacktap::agent

// Samples the stack of a hook's caller.
#pragma once

#include <utility>

#include "agent/process/process.h"
#include "agent/process/threads.h"
#include "agent/sample/capture.h"
#include "core/arch/native/caller_registers.h"
#include "core/store/write_section.h"
#include "core/unwind/rule.h"

namespace stacktap::agent {

/// The frame that called the function that this is inlined into. A hook reaches that function by a tail call, so the
/// frame is the program's.
[[gnu::always_inline]] inline unwind::Frame caller_frame() noexcept { return registers_of_caller<unwind::Frame>(); }

[[nodiscard]] inline store::Account account_at(const unwind::Frame& caller, ThreadState& thread, const Session& session,
                                               Event event) noexcept {
  const auto registers = unwind::Registers::of_frame(caller.pc, caller.sp, caller.fp);
  return account_for(thread, session, event, capture_stack(thread, session, event, registers, false).stack);
}

/// Calls `sample(thread, session)` as the signal handler would be called: on the agent's stack, with every signal
/// blocked and the thread's lock held. So a CPU sample never lands inside it, and nothing can abandon it half way.
/// Returns false, and does not call it, if the thread is in no running profile.
template <class Sample>
bool sample_in_hook(Sample sample) noexcept {
  ThreadState* thread = current_session.load(std::memory_order_relaxed) != nullptr ? own_thread() : nullptr;
  if (thread == nullptr) return false;
  const SignalsBlocked blocked;
  const ThreadHeld held(*thread);
  const Session* session = current_session;
  if (session == nullptr || thread->session_tag != session->tag || !session->store.sampling()) return false;
  const store::WriteSection section(thread->slot);
  auto call = [&] { sample(*thread, session->in_current_part()); };
  run_on_agent_stack(*thread, call);
  return true;
}

}  // namespace stacktap::agent

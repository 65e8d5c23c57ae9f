// Shares signals with the program: the agent's handler stands in front of the program's, and each thread keeps one
// signal deliverable whatever mask the program sets. Everything here is async-signal-safe.
#pragma once

#include <csignal>

#include "agent/sample/kernel.h"
#include "agent/sample/program_handler.h"
#include "agent/sample/thread_state.h"

namespace stacktap::agent {

/// On a smaller signal stack, the program's handlers are not interrupted.
inline constexpr std::size_t kRoomForTwoHandlers = 32 * 1024;

/// What an instruction that is no system call can raise, but for SIGTRAP.
inline constexpr Mask kFaultSignals = bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGFPE) | bit_of(SIGILL);

/// How many threads are being stepped. Each needs the agent's handler on SIGTRAP.
inline constinit std::atomic<int> running_traces = 0;

/// What the handler uses of the stack that it starts on, before it moves to the agent's.
inline constexpr std::size_t kHandlerEntrySize = 1536;

/// Whether the program has set a signal stack, but one that a sample could overflow.
[[nodiscard]] inline bool is_too_small_for_samples(const stack_t& program) noexcept {
  return (program.ss_flags & SS_DISABLE) == 0 && program.ss_size < glibc.signal_frame_size + kHandlerEntrySize;
}

[[nodiscard]] inline bool needs_agent_stack(const stack_t& program) noexcept {
  return (program.ss_flags & SS_DISABLE) != 0 || is_too_small_for_samples(program);
}

/// Whether a set names the signals that the program has a use for, and is not just "all of them".
[[nodiscard]] constexpr bool is_hand_picked(Mask set) noexcept {
  constexpr int kMost = 15;
  int count = 0;
  for (; set != 0; set &= set - 1) ++count;
  return count <= kMost;
}

[[nodiscard]] inline bool is_handler(const struct sigaction& action) noexcept {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

void prefer_signal(int signal) noexcept;

/// The signal that threads should be sampled with now.
[[nodiscard]] int wanted_signal() noexcept;

/// Records that the program uses `signal` itself. Returns whether that changes `wanted_signal`.
bool claim_signal(int signal) noexcept;

/// Puts the agent's handler on `signal`, unless it is there, and remembers the program's action.
void stand_in_front(int signal) noexcept;
[[nodiscard]] bool is_in_front(int signal) noexcept;

/// `sigaction` for a signal that the agent stands in front of. Either pointer may be null.
void exchange_program_action(int signal, const struct sigaction* action, struct sigaction* previous) noexcept;

/// For any other signal: changes what the program asks for to what is installed, and back.
void adjust_action(int signal, struct sigaction& action) noexcept;
[[nodiscard]] struct sigaction as_program_set(int signal, struct sigaction installed) noexcept;

/// What a handler blocks, given its `sa_mask`. The sampling signal interrupts the program's handlers, so that they are
/// sampled, unless they run on a stack too small for both.
[[nodiscard]] Mask mask_for_handler(Mask asked, bool on_signal_stack) noexcept;

/// Whether the handlers of `kFaultSignals` get relays from now on, even without SA_ONSTACK.
void relay_faults(bool wanted) noexcept;
[[nodiscard]] bool is_relayed_fault(int signal) noexcept;

/// Adjusts the handlers that need a relay, and were installed by calls that no hook saw.
void adjust_unseen_handlers() noexcept;

/// A thread's signal stack is unknown until it is registered, and may have no room for a second frame. From now on, the
/// handlers that run there block the setup signal. Returns their signals.
[[nodiscard]] Mask keep_setup_signal_off_signal_stacks() noexcept;

/// Gives every signal back to the program, and drops the agent's that are pending.
void give_signals_back() noexcept;

/// Before an `exec`, which keeps SIG_IGN only if the kernel knows of it; and after one that failed.
void reveal_ignored_signals(bool reveal) noexcept;

/// The mask that the program believes it has, given the thread's real one.
[[nodiscard]] Mask program_mask(const ThreadState& thread, Mask real) noexcept;

/// Takes note of the mask that the program sets for the calling thread, and returns the real one that stands for it.
Mask remember_program_mask(ThreadState& thread, Mask program) noexcept;

/// The same, after moving the thread to `wanted_signal`.
[[nodiscard]] Mask keep_deliverable(ThreadState& thread, Mask program) noexcept;

/// The signal stack to install for the calling thread, given the one that the program wants.
[[nodiscard]] stack_t choose_signal_stack(ThreadState& thread, const stack_t& program) noexcept;

/// Go's runtime asks the kernel itself whether a thread has a signal stack, and takes the agent's for its own. Handlers
/// must then run there, and it must stay.
[[nodiscard]] bool program_uses_agent_stacks() noexcept;

/// Makes a signal pending again, for whichever thread the program means it for.
void send_again(siginfo_t& info) noexcept;

/// Whether `signal`, which has arrived, is one that the program believes blocked here. Then it has a use for it, and
/// `real` is changed to block it. The caller must `send_again`.
[[nodiscard]] bool hold_back(ThreadState& thread, int signal, Mask& real) noexcept;

/// Does with a signal that is not the agent's what the kernel would have done, except for calling the program's
/// handler: that is returned, if there is one. `thread` may be null.
[[nodiscard]] ProgramHandler pass_on(ThreadState* thread, siginfo_t& info, ucontext_t& context) noexcept;

}  // namespace stacktap::agent

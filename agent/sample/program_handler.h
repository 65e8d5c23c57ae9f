// Runs the program's signal handlers on the stacks that they would have had without the agent. Async-signal-safe.
//
// A thread with no alternate stack gets the agent's, and the kernel would run every handler that has SA_ONSTACK there.
// So a relay stands in for each such handler, and moves the signal's frame first. Under `trace`, the
// handlers of faults have one too, which ends the trace first.
#pragma once

#include <csignal>

#include "agent/sample/kernel.h"

namespace stacktap::agent {

using SignalHandler = void (*)(int, siginfo_t*, void*);

struct ProgramHandler {
  SignalHandler function = nullptr;
  Mask mask = 0;  ///< The thread's whole mask while it runs.
  bool on_signal_stack = false;
};

/// For the handler that the kernel called, with every signal blocked. `returns_to` is its return address.
[[noreturn]] void enter_program_handler(int signal, siginfo_t& info, ucontext_t& context, const ProgramHandler& handler,
                                        void* returns_to) noexcept;

/// Whether the kernel called this handler, and not another handler that passes signals on. It is a macro because it
/// asks where the caller's own frame is.
#define STACKTAP_IS_CALLED_BY_KERNEL(context) (static_cast<char*>(__builtin_dwarf_cfa()) + kContextInFrame == (context))

/// Puts a relay in the place of the action's handler; false if there are none left. A relay stands for one handler for
/// good, so a program that reads it by a call that no hook sees can still call it, or install it again.
[[nodiscard]] bool put_relay_in(struct sigaction& action) noexcept;

[[nodiscard]] bool has_relay(const struct sigaction& action) noexcept;

/// Undoes `put_relay_in`. Any other action stays as it is.
void remove_relay(struct sigaction& action) noexcept;

}  // namespace stacktap::agent

#include "agent/sample/trace_safety.h"

#include "agent/sample/handler.h"
#include "agent/sample/signal_sharing.h"
#include "core/arch/native/single_step.h"

namespace stacktap::agent {
namespace {

/// The recorder looks every 20 ms, and withdraws its word at once. This covers a recorder that is starved or stopped.
constexpr std::uint64_t kLongestTrustInLook = 250'000'000;

struct sigaction installed_action(int signal) noexcept {
  struct sigaction action {};
  glibc.sigaction(signal, nullptr, &action);
  return action;
}

bool is_agents_signal(int signal) noexcept { return installed_action(signal).sa_sigaction == handle_signal; }

bool are_faults_relayed() noexcept {
  for (int signal = 1; signal < NSIG; ++signal) {
    if ((kFaultSignals & bit_of(signal)) == 0) continue;
    const struct sigaction action = installed_action(signal);
    if (is_handler(action) && !has_relay(action)) return false;
  }
  return true;
}

}  // namespace

void prepare_signals_for_traces(const Plan& plan) noexcept {
  relay_faults(plan.records(Event::trace));
  if (plan.records(Event::trace) && installed_action(SIGTRAP).sa_handler == SIG_DFL) stand_in_front(SIGTRAP);
}

std::optional<store::Loss> obstacle_to_tracing(const ThreadState& thread, const Session& session,
                                               const ucontext_t& context) noexcept {
  const Mask mask = mask_in(context.uc_sigmask);
  // Equal signals merge, so a step could swallow one of the program's.
  const bool waits_for_traps = (mask & bit_of(SIGTRAP)) != 0 && is_hand_picked(mask);
  if (program_uses_traps() || waits_for_traps || is_stepping(context) || !is_agents_signal(SIGTRAP)) {
    return store::Loss::trace_signal_in_use;
  }
  const store::ProcessRecord* process = session.record();
  if (process == nullptr || monotonic_now() > process->undebugged_at + kLongestTrustInLook) {
    return store::Loss::trace_debugged;
  }
  if (!are_faults_relayed()) adjust_unseen_handlers();
  const bool is_safe = is_glibc_thread(thread.tid) && this_thread == &thread && are_faults_relayed() &&
                       is_agents_signal(thread.signal) && (mask & bit_of(thread.signal)) == 0 &&
                       !has_signal_waiting(thread, mask);
  return is_safe ? std::nullopt : std::optional(store::Loss::trace_unsafe);
}

// The kernel ends a process whose thread faults with that signal blocked.
Mask mask_in_trace(const ThreadState& thread, Mask program) noexcept {
  return (program | ~kFaultSignals) & ~(bit_of(SIGTRAP) | bit_of(thread.signal));
}

bool has_signal_waiting(const ThreadState& thread, Mask program) noexcept {
  Mask pending = 0;
  raw_syscall(SYS_rt_sigpending, &pending, sizeof pending);
  return (pending & (~program | bit_of(SIGTRAP)) & ~bit_of(thread.signal)) != 0;
}

bool program_uses_traps() noexcept {
  struct sigaction action {};
  exchange_program_action(SIGTRAP, nullptr, &action);
  return action.sa_handler != SIG_DFL;
}

}  // namespace stacktap::agent

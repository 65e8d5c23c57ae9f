#include "agent/sample/signal_sharing.h"

#include <array>
#include <atomic>

#include "agent/sample/handler.h"

namespace stacktap::agent {
namespace {

/// What the program last asked for. Two threads that set one signal at once race without the agent too.
struct ProgramAction {
  std::atomic<SignalHandler> handler;
  std::atomic<int> flags;
  std::atomic<Mask> mask;

  void set(const struct sigaction& action) noexcept {
    flags = action.sa_flags;
    mask = mask_in(action.sa_mask) & ~kUnblockable;
    handler = action.sa_sigaction;
  }

  [[nodiscard]] struct sigaction get() const noexcept {
    struct sigaction action {};
    action.sa_sigaction = handler;
    action.sa_flags = flags;
    mask_in(action.sa_mask) = mask;
    return action;
  }
};

constinit std::array<ProgramAction, NSIG> program_actions{};
constinit std::atomic<int> preferred = SIGURG;
constinit std::atomic<Mask> claimed = 0;
constinit std::atomic<Mask> in_front = 0;
constinit std::atomic<Mask> coming_in_front = 0;
constinit std::atomic<bool> small_signal_stacks = false;
constinit std::atomic<bool> has_go_runtime = false;
constinit std::atomic<bool> has_seen_handlers = false;
constinit std::atomic<bool> sends_setup_signal = false;
constinit std::atomic<bool> relays_faults = false;

bool runs_on_signal_stack(const struct sigaction& action) noexcept { return (action.sa_flags & SA_ONSTACK) != 0; }

bool needs_relay(int signal, const struct sigaction& action) noexcept {
  return runs_on_signal_stack(action) || is_relayed_fault(signal);
}

/// Go's runtime handles these two even as a library, and in a way that nobody else has a reason to.
void remember_program_action(int signal, const struct sigaction& action) noexcept {
  constexpr int kGoFlags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  program_actions[signal].set(action);
  if ((signal == SIGURG || signal == SIGPIPE) && is_handler(action) && (action.sa_flags & kGoFlags) == kGoFlags &&
      !is_hand_picked(mask_in(action.sa_mask))) {
    has_go_runtime = true;
  }
}

void install_front(int signal) noexcept {
  const struct sigaction program = program_actions[signal].get();
  struct sigaction action {};
  action.sa_sigaction = handle_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  mask_in(action.sa_mask) = ~Mask{0};
  if (signal == kSetupSignal && signal != wanted_signal()) {
    // A runtime that wants every handler on an alternate stack, as Go's does, has no room on its ordinary ones.
    action.sa_flags = SA_SIGINFO | SA_RESTART | (program.sa_flags & SA_ONSTACK);
  } else if (signal != wanted_signal() && is_handler(program)) {
    action.sa_flags = SA_SIGINFO | (program.sa_flags & (SA_RESTART | SA_ONSTACK));
  }
  glibc.sigaction(signal, &action, nullptr);
}

template <class Visit>
void for_each_in_front(Visit visit) noexcept {
  for (int signal = 1; signal < NSIG; ++signal) {
    if (is_in_front(signal)) visit(signal);
  }
}

/// Calls `change(signal, action)` on each installed handler that the agent does not stand in front of.
template <class Change>
void reinstall_handlers(Change change) noexcept {
  const auto is_same = [](const struct sigaction& one, const struct sigaction& other) {
    return one.sa_sigaction == other.sa_sigaction &&
           ((mask_in(one.sa_mask) ^ mask_in(other.sa_mask)) & ~kUnblockable) == 0;
  };
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction installed {};
    if (signal == kCancelSignal || signal == kCredentialsSignal || is_in_front(signal) ||
        glibc.sigaction(signal, nullptr, &installed) != 0 || !is_handler(installed)) {
      continue;
    }
    struct sigaction action = installed;
    change(signal, action);
    if (is_same(action, installed) || glibc.sigaction(signal, &action, &action) != 0) continue;
    if (!is_same(action, installed)) glibc.sigaction(signal, &action, nullptr);  // The program has just set this one.
  }
}

void adjust_again(int signal, struct sigaction& installed) noexcept {
  installed = as_program_set(signal, installed);
  adjust_action(signal, installed);
}

}  // namespace

void prefer_signal(int signal) noexcept {
  struct sigaction action {};
  if (!is_in_front(signal) && glibc.sigaction(signal, nullptr, &action) == 0 && is_handler(action)) {
    claimed |= bit_of(signal);
  }
  preferred = signal;
  for_each_in_front([](int shared) {
    // The program may have replaced the agent's handler by a call that no hook saw.
    struct sigaction installed {};
    glibc.sigaction(shared, nullptr, &installed);
    if (installed.sa_sigaction != handle_signal) exchange_program_action(shared, &installed, nullptr);
  });
  for_each_in_front(install_front);
}

int wanted_signal() noexcept {
  const int signal = preferred;
  return (claimed & bit_of(signal)) != 0 ? kSpareSignal : signal;
}

bool claim_signal(int signal) noexcept {
  const int before = wanted_signal();
  claimed |= bit_of(signal);
  if (wanted_signal() == before) return false;
  reinstall_handlers(adjust_again);
  return true;
}

void stand_in_front(int signal) noexcept {
  if (is_in_front(signal)) return;
  // Of two threads that come at once, only the first is sure to read the program's action, not the agent's.
  struct sigaction installed {};
  glibc.sigaction(signal, nullptr, &installed);
  if ((coming_in_front.fetch_or(bit_of(signal)) & bit_of(signal)) == 0) {
    remember_program_action(signal, as_program_set(signal, installed));
  }
  install_front(signal);
  in_front |= bit_of(signal);
}

bool is_in_front(int signal) noexcept { return signal < NSIG && (in_front & bit_of(signal)) != 0; }

void exchange_program_action(int signal, const struct sigaction* action, struct sigaction* previous) noexcept {
  const struct sigaction before = program_actions[signal].get();
  if (action != nullptr) {
    struct sigaction own = *action;
    remove_relay(own);
    remember_program_action(signal, own);
    if (is_handler(*action)) claim_signal(signal);
    install_front(signal);
  }
  if (previous != nullptr) *previous = before;
}

Mask mask_for_handler(Mask asked, bool on_signal_stack) noexcept {
  if (on_signal_stack && sends_setup_signal) asked |= bit_of(kSetupSignal);
  return on_signal_stack && small_signal_stacks ? asked | bit_of(wanted_signal()) : asked & ~bit_of(wanted_signal());
}

void adjust_action(int signal, struct sigaction& action) noexcept {
  remove_relay(action);
  remember_program_action(signal, action);
  if (!is_handler(action) || (needs_relay(signal, action) && put_relay_in(action))) return;
  mask_in(action.sa_mask) = mask_for_handler(mask_in(action.sa_mask), runs_on_signal_stack(action));
}

void relay_faults(bool wanted) noexcept { relays_faults = wanted; }

bool is_relayed_fault(int signal) noexcept {
  return signal < NSIG && (kFaultSignals & bit_of(signal)) != 0 && relays_faults;
}

void adjust_unseen_handlers() noexcept {
  reinstall_handlers([](int signal, struct sigaction& action) {
    if (needs_relay(signal, action) && !has_relay(action)) adjust_again(signal, action);
  });
}

Mask keep_setup_signal_off_signal_stacks() noexcept {
  sends_setup_signal = true;
  Mask on_signal_stack = 0;
  reinstall_handlers([&](int signal, struct sigaction& action) {
    adjust_again(signal, action);
    if (runs_on_signal_stack(action)) on_signal_stack |= bit_of(signal);
  });
  return on_signal_stack;
}

struct sigaction as_program_set(int signal, struct sigaction installed) noexcept {
  const ProgramAction& program = program_actions[signal];
  const Mask adjustable = bit_of(preferred) | bit_of(kSpareSignal) | bit_of(kSetupSignal);
  if (is_handler(installed) && installed.sa_sigaction == program.handler &&
      ((mask_in(installed.sa_mask) ^ program.mask) & ~adjustable) == 0) {
    mask_in(installed.sa_mask) = program.mask;
  }
  remove_relay(installed);
  return installed;
}

void give_signals_back() noexcept {
  sends_setup_signal = false;
  has_seen_handlers = relays_faults = false;
  // A thread that is held up in a trace still needs them, and they pass on all else.
  if (running_traces != 0) return;
  reinstall_handlers([](int signal, struct sigaction& action) { action = as_program_set(signal, action); });
  for_each_in_front([](int signal) {
    const struct sigaction program = program_actions[signal].get();
    struct sigaction ignore {};
    ignore.sa_handler = SIG_IGN;
    // Before Linux 6.13 a timer's signal outlives the timer. Ignoring it would drop the program's own too.
    if (!is_handler(program)) glibc.sigaction(signal, &ignore, nullptr);
    if (is_handler(program) && this_thread != nullptr) drop_pending_sample(*this_thread, signal);
    glibc.sigaction(signal, &program, nullptr);
  });
  in_front = 0;
  coming_in_front = 0;
}

void reveal_ignored_signals(bool reveal) noexcept {
  for_each_in_front([reveal](int signal) {
    const struct sigaction program = program_actions[signal].get();
    if (program.sa_handler != SIG_IGN) return;
    if (reveal) {
      glibc.sigaction(signal, &program, nullptr);
    } else {
      install_front(signal);
    }
  });
}

Mask program_mask(const ThreadState& thread, Mask real) noexcept {
  const bool still_blocked = thread.program_blocks_signal && (thread.mask_when_blocked & ~real) == 0;
  return still_blocked ? real | bit_of(thread.signal) : real;
}

Mask remember_program_mask(ThreadState& thread, Mask program) noexcept {
  const Mask real = program & ~bit_of(thread.signal);
  // A mask that blocks nearly everything stays known while it is lifted: `siglongjmp` and `sigreturn` bring it back
  // unseen.
  const bool lifts = real == program && (thread.mask_when_blocked & ~real) != 0;
  if (lifts && thread.program_blocks_signal && !is_hand_picked(thread.mask_when_blocked)) return real;
  thread.program_blocks_signal = real != program;
  thread.mask_when_blocked = real & ~(kUnblockable | bit_of(kCancelSignal) | bit_of(kCredentialsSignal));
  return real;
}

Mask keep_deliverable(ThreadState& thread, Mask program) noexcept {
  const int signal = wanted_signal();
  stand_in_front(signal);
  thread.signal = signal;
  return remember_program_mask(thread, program);
}

stack_t choose_signal_stack(ThreadState& thread, const stack_t& program) noexcept {
  if (!has_seen_handlers && !has_seen_handlers.exchange(true)) adjust_unseen_handlers();
  if (program.ss_sp == thread.agent_stack().ss_sp) return program;
  // The signal frame of a first thread that has never set one has no SS_DISABLE.
  thread.program_signal_stack = program.ss_size != 0 ? program : stack_t{.ss_flags = SS_DISABLE};
  if (needs_agent_stack(program)) return thread.agent_stack();
  if (program.ss_size < kRoomForTwoHandlers && !small_signal_stacks.exchange(true)) reinstall_handlers(adjust_again);
  return program;
}

bool program_uses_agent_stacks() noexcept { return has_go_runtime; }

void send_again(siginfo_t& info) noexcept {
  if (info.si_code == SI_TKILL) {
    raw_syscall(SYS_rt_tgsigqueueinfo, own_pid(), own_tid(), info.si_signo, &info);
  } else if (raw_syscall(SYS_rt_sigqueueinfo, own_tid(), info.si_signo, &info) != 0) {
    raw_syscall(SYS_kill, own_pid(), info.si_signo);
  }
}

bool hold_back(ThreadState& thread, int signal, Mask& real) noexcept {
  if (thread.signal != signal || program_mask(thread, real) == real) return false;
  claim_signal(signal);
  real = keep_deliverable(thread, program_mask(thread, real)) | bit_of(signal);
  return true;
}

ProgramHandler pass_on(ThreadState* thread, siginfo_t& info, ucontext_t& context) noexcept {
  const int signal = info.si_signo;
  Mask& real = mask_in(context.uc_sigmask);
  if (thread != nullptr && hold_back(*thread, signal, real)) return send_again(info), ProgramHandler{};

  struct sigaction action = program_actions[signal].get();
  // A trap of the thread's own cannot be ignored.
  if (signal == SIGTRAP && info.si_code > 0 && action.sa_handler == SIG_IGN) action.sa_handler = SIG_DFL;
  if (action.sa_handler == SIG_DFL && signal != SIGURG && signal != SIGWINCH) {
    glibc.sigaction(signal, &action, nullptr);
    raw_syscall(SYS_tgkill, own_pid(), own_tid(), signal);
  }
  if (!is_handler(action)) return {};
  if ((static_cast<unsigned>(action.sa_flags) & SA_RESETHAND) != 0) program_actions[signal].handler = nullptr;
  Mask during = real | mask_in(action.sa_mask) | ((action.sa_flags & SA_NODEFER) != 0 ? 0 : bit_of(signal));
  if (signal != wanted_signal() && !small_signal_stacks) during &= ~bit_of(wanted_signal()) | real;
  return {action.sa_sigaction, during, runs_on_signal_stack(action)};
}

}  // namespace stacktap::agent

#include "agent/hooks/signal_hooks.h"

#include <functional>

#include "agent/patch/hook.h"
#include "agent/process/process.h"
#include "agent/process/threads.h"
#include "agent/sample/handler.h"
#include "agent/sample/signal_sharing.h"

namespace stacktap::agent {
namespace {

bool runs_on(const stack_t& stack) noexcept {
  return is_on_stack(stack, reinterpret_cast<Address>(__builtin_frame_address(0)));
}

Mask apply(int how, Mask mask, Mask change) noexcept {
  if (how == SIG_SETMASK) return change;
  return how == SIG_BLOCK ? mask | change : mask & ~change;
}

/// `next(set, previous)` changes the real mask, and returns 0 for success.
template <class Next>
long change_program_mask(int how, const sigset_t* set, sigset_t* previous, Next next) {
  ThreadState* thread = own_thread();
  if (thread == nullptr) reveal_mask_in_child();
  if (thread == nullptr ||
      (thread->program_signal_stack.ss_size < kRoomForTwoHandlers && runs_on(thread->program_signal_stack))) {
    return next(set, previous);
  }

  const Mask change = set != nullptr ? mask_in(*set) : 0;
  const bool blocks = how != SIG_UNBLOCK && (change & bit_of(wanted_signal())) != 0;
  if (blocks && is_hand_picked(change)) claim_signal(wanted_signal());  // It means to wait for this one.
  move_to_wanted_signal(*thread);

  sigset_t real_change{};
  sigset_t before{};
  mask_in(real_change) = how == SIG_UNBLOCK ? change : change & ~bit_of(thread->signal);
  if (const long error = next(set != nullptr ? &real_change : nullptr, &before)) return error;

  const Mask believed = program_mask(*thread, mask_in(before));
  if (previous != nullptr) mask_in(*previous) = believed;
  if (set == nullptr) return 0;
  remember_program_mask(*thread, apply(how, believed, change));
  if ((apply(how, mask_in(before), mask_in(real_change)) & bit_of(thread->signal)) != 0) {
    change_mask(SIG_UNBLOCK, bit_of(thread->signal));
  }
  return 0;
}

/// `next(info)` waits for a signal. The agent's can be pending only behind a mask that no hook saw.
template <class Next>
int wait_for_program_signal(siginfo_t* info, Next next) {
  if (ThreadState* thread = own_thread()) move_to_wanted_signal(*thread);
  siginfo_t received{};
  int signal = 0;
  do {
    signal = next(&received);
  } while (signal > 0 && host.pid != 0 && !host.filtered && is_sampling_signal(received));
  if (signal > 0 && info != nullptr) *info = received;
  return signal;
}

struct sigaction from_kernel(const KernelAction& given) noexcept {
  struct sigaction action {};
  action.sa_handler = given.handler;
  action.sa_flags = static_cast<int>(given.flags);
  action.sa_restorer = given.restorer;
  mask_in(action.sa_mask) = given.mask;
  return action;
}

KernelAction to_kernel(const struct sigaction& action) noexcept {
  return {action.sa_handler, static_cast<unsigned>(action.sa_flags), action.sa_restorer, mask_in(action.sa_mask)};
}

bool is_shared(int signal) noexcept { return is_in_front(signal) && is_active(); }

void exchange_shared_action(int signal, const struct sigaction* action, struct sigaction* previous) noexcept {
  ThreadState* thread = own_thread();
  {
    const SignalsBlocked blocked;
    exchange_program_action(signal, action, previous);
  }
  if (thread != nullptr) move_to_wanted_signal(*thread);
}

sighandler_t as_program_set(sighandler_t installed) noexcept {
  struct sigaction action {};
  action.sa_handler = installed;
  remove_relay(action);
  return action.sa_handler;
}

/// `sigaction` for a signal that is not shared. `next(action, previous)` is the real call, and returns 0 for success.
template <class Next>
int exchange_other_action(int signal, const struct sigaction* action, struct sigaction* previous, Next next) {
  struct sigaction before {};
  struct sigaction adjusted {};
  if (previous != nullptr && next(nullptr, &before) != 0) return -1;
  before = agent::as_program_set(signal, before);
  if (action != nullptr) {
    adjusted = *action;
    adjust_action(signal, adjusted);
  }
  const int result = next(action != nullptr ? &adjusted : nullptr, previous);
  if (result != 0 || previous == nullptr) return result;
  remove_relay(*previous);
  if (previous->sa_sigaction == before.sa_sigaction) mask_in(previous->sa_mask) = mask_in(before.sa_mask);
  return 0;
}

/// The older ways to set a handler, which glibc does not route through `sigaction`.
template <class Next>
sighandler_t set_handler(int signal, sighandler_t handler, unsigned flags, Next next) {
  const bool needs_relay = is_relayed_fault(signal) && is_active();
  if ((!is_shared(signal) && !needs_relay) || handler == SIG_ERR) return as_program_set(next(signal, handler));
  struct sigaction action {};
  struct sigaction previous {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  mask_in(action.sa_mask) = flags == SA_RESTART ? bit_of(signal) : 0;
  if (needs_relay) exchange_other_action(signal, &action, &previous, std::bind_front(glibc.sigaction, signal));
  if (!needs_relay) exchange_shared_action(signal, &action, &previous);
  return previous.sa_handler;
}

}  // namespace

void reveal_mask_in_child() noexcept {
  ThreadState* thread = this_thread;
  if (host.dormant || thread == nullptr || !thread->program_blocks_signal) return;
  const pid_t pid = own_pid();
  if (pid == host.pid || thread->vfork_child == pid) return;
  thread->vfork_child = pid;
  change_mask(SIG_SETMASK, program_mask(*thread, change_mask(SIG_BLOCK, 0)));
}

long change_mask_directly(int how, const void* set, void* previous) noexcept {
  // Some callers pass a bad pointer on purpose, to learn whether memory is readable.
  const bool usable = how >= SIG_BLOCK && how <= SIG_SETMASK &&
                      (set == nullptr || is_readable(reinterpret_cast<Address>(set))) &&
                      (previous == nullptr || is_readable(reinterpret_cast<Address>(previous)));
  const auto next = [how](const void* real_set, void* real_previous) {
    return raw_syscall(SYS_rt_sigprocmask, how, real_set, real_previous, sizeof(Mask));
  };
  return usable ? change_program_mask(how, static_cast<const sigset_t*>(set), static_cast<sigset_t*>(previous), next)
                : next(set, previous);
}

bool change_action_directly(int signal, const void* action, void* previous) noexcept {
  const auto is_usable = [](const void* pointer) {
    return pointer == nullptr || is_readable(reinterpret_cast<Address>(pointer));
  };
  const bool is_programs = signal > 0 && signal < NSIG && (bit_of(signal) & kUnblockable) == 0 &&
                           signal != kCancelSignal && signal != kCredentialsSignal;
  if (!is_programs || !is_active() || !is_usable(action) || !is_usable(previous)) return false;
  const auto* given = static_cast<const KernelAction*>(action);
  const struct sigaction wanted = given != nullptr ? from_kernel(*given) : from_kernel({});
  struct sigaction before {};
  const auto next = [signal](const struct sigaction* real, struct sigaction* into) {
    const KernelAction installed = real != nullptr ? to_kernel(*real) : KernelAction{};
    KernelAction found{};
    const long error =
        raw_syscall(SYS_rt_sigaction, signal, real != nullptr ? &installed : nullptr, &found, sizeof(Mask));
    *into = from_kernel(found);
    return static_cast<int>(error);
  };
  if (is_in_front(signal)) {
    exchange_shared_action(signal, given != nullptr ? &wanted : nullptr, &before);
  } else if (exchange_other_action(signal, given != nullptr ? &wanted : nullptr, &before, next) != 0) {
    return false;
  }
  if (previous != nullptr) *static_cast<KernelAction*>(previous) = to_kernel(before);
  return true;
}

long change_signal_stack(const stack_t* wanted, stack_t* previous) noexcept {
  ThreadState* thread = own_thread();
  if (thread == nullptr) return raw_syscall(SYS_sigaltstack, wanted, previous);
  const bool on_small_stack =
      is_too_small_for_samples(thread->program_signal_stack) && runs_on(thread->program_signal_stack);
  if (on_small_stack && wanted != nullptr) return -EPERM;
  const SignalsBlocked blocked;
  stack_t before{};
  if (const long error = raw_syscall(SYS_sigaltstack, wanted, &before)) return error;
  if (before.ss_sp == thread->agent_stack().ss_sp) {
    const bool on_stack = on_small_stack || (before.ss_flags & SS_ONSTACK) != 0;
    before = thread->program_signal_stack;
    if (on_stack && (before.ss_flags & SS_DISABLE) == 0) before.ss_flags |= SS_ONSTACK;
  }
  if (wanted != nullptr) {
    const bool disables = (wanted->ss_flags & SS_DISABLE) != 0;
    const stack_t chosen = choose_signal_stack(*thread, disables ? stack_t{.ss_flags = SS_DISABLE} : *wanted);
    if (chosen.ss_sp == thread->agent_stack().ss_sp) raw_syscall(SYS_sigaltstack, &chosen, nullptr);
  }
  if (previous != nullptr) *previous = before;
  return 0;
}

STACKTAP_HOOK(int, sigaltstack, (const stack_t* wanted, stack_t* previous)) {
  if (!is_active()) return STACKTAP_NEXT(sigaltstack)(wanted, previous);
  const long error = change_signal_stack(wanted, previous);
  if (error != 0) errno = static_cast<int>(-error);
  return error != 0 ? -1 : 0;
}

STACKTAP_HOOK(int, sigprocmask, (int how, const sigset_t* set, sigset_t* previous)) {
  return static_cast<int>(change_program_mask(how, set, previous, [how](const sigset_t* real, sigset_t* before) {
    return STACKTAP_NEXT(sigprocmask)(how, real, before);
  }));
}

STACKTAP_HOOK(int, pthread_sigmask, (int how, const sigset_t* set, sigset_t* previous)) {
  return static_cast<int>(change_program_mask(how, set, previous, [how](const sigset_t* real, sigset_t* before) {
    return STACKTAP_NEXT(pthread_sigmask)(how, real, before);
  }));
}

STACKTAP_HOOK(int, sigaction, (int signal, const struct sigaction* action, struct sigaction* previous)) {
  if (signal <= 0 || signal >= NSIG) return STACKTAP_NEXT(sigaction)(signal, action, previous);
  if (is_shared(signal)) return exchange_shared_action(signal, action, previous), 0;
  if (!is_active()) {
    const int result = STACKTAP_NEXT(sigaction)(signal, action, previous);
    if (result == 0 && previous != nullptr && previous->sa_sigaction == handle_signal) {
      exchange_program_action(signal, nullptr, previous);
    }
    if (result == 0 && previous != nullptr) remove_relay(*previous);
    return result;
  }
  return exchange_other_action(signal, action, previous,
                               [signal](const struct sigaction* real, struct sigaction* before) {
                                 return STACKTAP_NEXT(sigaction)(signal, real, before);
                               });
}

#define STACKTAP_HANDLER_HOOK(name, flags)                                \
  STACKTAP_HOOK(sighandler_t, name, (int signal, sighandler_t handler)) { \
    return set_handler(signal, handler, flags, STACKTAP_NEXT(name));      \
  }
STACKTAP_HANDLER_HOOK(signal, SA_RESTART)
STACKTAP_HANDLER_HOOK(bsd_signal, SA_RESTART)
STACKTAP_HANDLER_HOOK(sysv_signal, SA_RESETHAND | SA_NODEFER)
STACKTAP_HANDLER_HOOK(__sysv_signal, SA_RESETHAND | SA_NODEFER)  // What `signal` is under a strict C standard.

STACKTAP_HOOK(sighandler_t, sigset, (int signal, sighandler_t handler)) {
  if (!is_shared(signal)) return as_program_set(STACKTAP_NEXT(sigset)(signal, handler));
  sigset_t only{};
  sigset_t before{};
  mask_in(only) = bit_of(signal);
  struct sigaction previous {};
  exchange_shared_action(signal, nullptr, &previous);
  if (handler != SIG_HOLD) set_handler(signal, handler, 0, STACKTAP_NEXT(sigset));
  hook_sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &only, &before);
  return (mask_in(before) & bit_of(signal)) != 0 ? SIG_HOLD : previous.sa_handler;
}

// A sample could be read from the descriptor, or swallow the program's own signal.
long after_signalfd(const sigset_t* set, long result) noexcept {
  ThreadState* thread = result >= 0 && (mask_in(*set) & bit_of(wanted_signal())) != 0 ? own_thread() : nullptr;
  if (thread == nullptr) return result;
  claim_signal(wanted_signal());
  move_to_wanted_signal(*thread);
  return result;
}

STACKTAP_HOOK(int, signalfd, (int fd, const sigset_t* set, int flags)) {
  return static_cast<int>(after_signalfd(set, STACKTAP_NEXT(signalfd)(fd, set, flags)));
}

STACKTAP_HOOK(int, sigtimedwait, (const sigset_t* set, siginfo_t* info, const timespec* timeout)) {
  return wait_for_program_signal(info,
                                 [&](siginfo_t* into) { return STACKTAP_NEXT(sigtimedwait)(set, into, timeout); });
}

STACKTAP_HOOK(int, sigwaitinfo, (const sigset_t* set, siginfo_t* info)) {
  return wait_for_program_signal(info, [&](siginfo_t* into) { return STACKTAP_NEXT(sigwaitinfo)(set, into); });
}

STACKTAP_HOOK(int, sigwait, (const sigset_t* set, int* signal)) {
  int result = 0;
  do {
    result = hook_sigwaitinfo(set, nullptr);
  } while (result < 0 && errno == EINTR);
  if (result < 0) return errno;
  *signal = result;
  return 0;
}

}  // namespace stacktap::agent

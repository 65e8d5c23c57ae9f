// The System V and BSD forms of `sigprocmask` and `sigaction`, which glibc does not route through those.
#include <csignal>

#include "agent/patch/hook.h"
#include "agent/process/process.h"
#include "agent/sample/signal_sharing.h"

namespace stacktap::agent {

extern "C" int hook_sigprocmask(int how, const sigset_t* set, sigset_t* previous);
extern "C" int hook_sigaction(int signal, const struct sigaction* action, struct sigaction* previous);

namespace {

/// Returns the previous mask of the first 32 signals.
int change_short_mask(int how, Mask change) {
  sigset_t set{};
  sigset_t before{};
  mask_in(set) = change;
  hook_sigprocmask(how, &set, &before);
  return static_cast<int>(mask_in(before));
}

}  // namespace

STACKTAP_HOOK(int, sigblock, (unsigned mask)) { return change_short_mask(SIG_BLOCK, mask); }
STACKTAP_HOOK(int, sigsetmask, (unsigned mask)) { return change_short_mask(SIG_SETMASK, mask); }
STACKTAP_HOOK(int, siggetmask, ()) { return change_short_mask(SIG_BLOCK, 0); }

STACKTAP_HOOK(int, sighold, (int signal)) {
  return is_in_front(signal) ? (change_short_mask(SIG_BLOCK, bit_of(signal)), 0) : STACKTAP_NEXT(sighold)(signal);
}

STACKTAP_HOOK(int, sigrelse, (int signal)) {
  return is_in_front(signal) ? (change_short_mask(SIG_UNBLOCK, bit_of(signal)), 0) : STACKTAP_NEXT(sigrelse)(signal);
}

STACKTAP_HOOK(int, sigignore, (int signal)) {
  if (!is_in_front(signal)) return STACKTAP_NEXT(sigignore)(signal);
  struct sigaction action {};
  action.sa_handler = SIG_IGN;
  return hook_sigaction(signal, &action, nullptr);
}

STACKTAP_HOOK(int, siginterrupt, (int signal, int interrupts)) {
  if (!is_in_front(signal)) return STACKTAP_NEXT(siginterrupt)(signal, interrupts);
  struct sigaction action {};
  hook_sigaction(signal, nullptr, &action);
  action.sa_flags = interrupts != 0 ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
  return hook_sigaction(signal, &action, nullptr);
}

}  // namespace stacktap::agent

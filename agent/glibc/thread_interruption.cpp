#include "agent/glibc/thread_interruption.h"

#include "agent/glibc/glibc.h"

namespace stacktap::agent {
namespace {

bool has_handler(const KernelAction& action) noexcept { return action.handler != SIG_DFL && action.handler != SIG_IGN; }

void exchange_action(const KernelAction* action, KernelAction* previous) noexcept {
  raw_syscall(SYS_rt_sigaction, kCredentialsSignal, action, previous, sizeof action->mask);
}

}  // namespace

ThreadInterruption::ThreadInterruption(pid_t tid) noexcept {
  const KernelAction nothing{[](int /*signal*/) {}, kHasRestorer, stacktap_return_from_signal};
  exchange_action(nullptr, &installed_);
  if (!has_handler(installed_)) exchange_action(&nothing, nullptr);
  siginfo_t info{};
  info.si_code = SI_QUEUE;
  while (raw_syscall(SYS_rt_tgsigqueueinfo, raw_syscall(SYS_getpid), tid, kCredentialsSignal, &info) == -EAGAIN) {
    raw_syscall(SYS_sched_yield);  // The user's queue of signals is full.
  }
}

ThreadInterruption::~ThreadInterruption() {
  if (!has_handler(installed_)) exchange_action(&installed_, nullptr);
}

}  // namespace stacktap::agent

// Treats a call that is made through `syscall()` as the hook on its usual function would.
#include <linux/sched.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

#include "agent/control/fork.h"
#include "agent/hooks/exec_hooks.h"
#include "agent/hooks/limit_hooks.h"
#include "agent/hooks/masked_wait_hooks.h"
#include "agent/hooks/sandbox_hooks.h"
#include "agent/hooks/signal_hooks.h"
#include "agent/patch/hook.h"
#include "agent/process/io_rings.h"
#include "agent/process/process.h"
#include "agent/profile/profile.h"
#include "core/arch/native/system_calls.h"

namespace stacktap::agent {

namespace {

Word as_libc_result(long result) noexcept {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

template <class Value>
Value* as(Word argument) noexcept {
  return reinterpret_cast<Value*>(argument);
}

bool clone3_is_like_fork(const clone_args* arguments) noexcept {
  return is_readable(reinterpret_cast<Address>(arguments)) && is_like_fork(static_cast<long>(arguments->flags)) &&
         (arguments->flags & CLONE_CLEAR_SIGHAND) == 0 && arguments->stack == 0;
}

}  // namespace

STACKTAP_HOOK(Word, syscall, (Word number, Word first, Word second, Word third, Word fourth, Word fifth, Word sixth)) {
  const auto call = [=] { return STACKTAP_NEXT(syscall)(number, first, second, third, fourth, fifth, sixth); };
  switch (number) {
    case SYS_rt_sigprocmask:
      if (fourth != sizeof(Mask) || !is_active()) break;
      return as_libc_result(change_mask_directly(static_cast<int>(first), as<void>(second), as<void>(third)));
    case SYS_rt_sigaction:
      if (fourth != sizeof(Mask) || !change_action_directly(static_cast<int>(first), as<void>(second), as<void>(third)))
        break;
      return 0;
    case SYS_signalfd4:
      return after_signalfd(as<sigset_t>(second), call());
    case SYS_rt_sigsuspend:
      return let_waking_signal_in(as<sigset_t>(first), call());
    case SYS_ppoll:
      return let_waking_signal_in(as<sigset_t>(fourth), call());
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
      return let_waking_signal_in(as<sigset_t>(fifth), call());
    case SYS_pselect6: {
      const Word result = call();
      return result < 0 && errno == EINTR && sixth != 0 ? let_waking_signal_in(*as<sigset_t*>(sixth), result) : result;
    }
    case SYS_execve:
      return exec_directly(AT_FDCWD, as<char>(first), as<char*>(second), as<char*>(third), std::nullopt);
    case SYS_execveat:
      return exec_directly(static_cast<int>(first), as<char>(second), as<char*>(third), as<char*>(fourth),
                           static_cast<int>(fifth));
    case SYS_prlimit64:
      return exchange_limit_directly(static_cast<pid_t>(first), static_cast<int>(second), as<rlimit>(third),
                                     as<rlimit>(fourth));
    case SYS_mlockall:
      return lock_memory(call);
    case SYS_ptrace:
      if (first == PTRACE_TRACEME) prepare_for_tracer();
      break;
    case SYS_io_uring_setup:
      expect_io_ring();
      break;
    case SYS_exit_group:
      finish_profile(static_cast<int>(first));
      break;
    case SYS_exit:
      if (is_active() && *glibc.thread_count == 1 && own_tid() == host.pid) {
        finish_profile();
        ServicePause pause;
        pause.for_good();
      }
      break;
    case old_call::kFork:
    case SYS_clone:
      if ((number == SYS_clone && (!is_like_fork(first) || second != 0)) || !is_active()) break;
      return fork_without_handlers(call);
    case SYS_clone3:
      if (!is_active() || !clone3_is_like_fork(as<clone_args>(first))) break;
      return fork_without_handlers(call);
    case SYS_sigaltstack:
      if (!is_active()) break;
      return as_libc_result(change_signal_stack(as<stack_t>(first), as<stack_t>(second)));
    case SYS_prctl:
      return control_process(static_cast<int>(first), second, third, call);
    case SYS_seccomp: {
      const auto operation = static_cast<unsigned>(first);
      const bool strict = operation == SECCOMP_SET_MODE_STRICT && static_cast<unsigned>(second) == 0 && third == 0;
      if (!strict && operation != SECCOMP_SET_MODE_FILTER) break;
      return install_filter(strict, third, call);
    }
    case SYS_setuid:
    case SYS_setreuid:
    case SYS_setresuid:
    case SYS_setgid:
    case SYS_setregid:
    case SYS_setresgid:
    case SYS_setgroups:
    case SYS_capset:
    case SYS_unshare:
    case SYS_setns:
    case SYS_landlock_restrict_self:
      return without_service(call);
    default:
      break;
  }
  return call();
}

}  // namespace stacktap::agent

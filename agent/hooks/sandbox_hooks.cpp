// Keeps the agent out of the way of calls that change credentials, namespaces or what the process may do.
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include <mutex>

#include "agent/control/fork.h"
#include "agent/control/service.h"
#include "agent/hooks/exec_hooks.h"
#include "agent/hooks/signal_hooks.h"
#include "agent/patch/hook.h"
#include "agent/process/process.h"
#include "agent/profile/profile.h"
#include "agent/sample/signal_sharing.h"
#include "core/protocol/seccomp.h"

namespace stacktap::agent {
namespace {

using Word = long;

void go_dormant_for_good(store::Notice why, long value) noexcept {
  if (const SessionUse session; session) session->note(why, value);
  SignalsBlocked blocked;
  const std::lock_guard lock(lifecycle_lock);
  end_profile();
  if (this_thread != nullptr) blocked.mask = program_mask(*this_thread, blocked.mask);
  host.dormant = host.filtered = true;
  give_signals_back();
}

/// Reads the filter before it is in force, and gives up whatever it would punish. A null `program` is strict mode.
void prepare_for_filter(const sock_fprog* program, ServicePause& pause) noexcept {
  if (host.dormant || host.pid == 0) return;
  if (program != nullptr && (!is_readable(reinterpret_cast<Address>(program)) || program->len == 0 ||
                             !is_readable(reinterpret_cast<Address>(program->filter)))) {
    return;  // Libraries probe for seccomp with such calls, which fail.
  }
  const ErrnoKept errno_kept;
  const std::span<const sock_filter> filter =
      program != nullptr ? std::span(program->filter, program->len) : std::span<const sock_filter>();
  const seccomp::Call* forbidden = seccomp::first_harmful_call(
      filter, seccomp::kSampling | (glibc.has_find_object ? 0U : unsigned{seccomp::kOldSampling}));
  if (forbidden != nullptr || seccomp::first_harmful_call(filter, seccomp::kLoading) != nullptr) {
    host.unfollowed_child = own_pid();
  }
  if (!is_active()) return;
  if (forbidden != nullptr || seccomp::first_harmful_call(filter, seccomp::kService) != nullptr) pause.for_good();
  if (forbidden != nullptr) go_dormant_for_good(store::Notice::seccomp, forbidden->number);
}

/// Makes a call that the kernel applies to one thread, or allows only in a process that has one.
template <class Call>
auto without_service(Call call) {
  const ServicePause pause;
  return call();
}

template <class Call>
Word install_filter(bool strict, Word program, Call call) {
  ServicePause pause;
  if (strict || program != 0)
    prepare_for_filter(strict ? nullptr : reinterpret_cast<const sock_fprog*>(program), pause);
  return call();
}

template <class Call>
Word control_process(Word option, Word second, Word third, Call call) {
  if (option == PR_SET_SECCOMP) return install_filter(second == SECCOMP_MODE_STRICT && third == 0, third, call);
  const bool restricts = option == PR_SET_NO_NEW_PRIVS || option == PR_CAPBSET_DROP || option == PR_SET_SECUREBITS;
  return restricts ? without_service(call) : call();
}

Word as_libc_result(long result) noexcept {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace

// None of these has more than three arguments, and each argument fits a register.
#define STACKTAP_LONE_HOOK(name)                                                       \
  STACKTAP_HOOK(int, name, (Word first, Word second, Word third)) {                    \
    return without_service([&] { return STACKTAP_NEXT(name)(first, second, third); }); \
  }
STACKTAP_LONE_HOOK(setuid)
STACKTAP_LONE_HOOK(seteuid)
STACKTAP_LONE_HOOK(setreuid)
STACKTAP_LONE_HOOK(setresuid)
STACKTAP_LONE_HOOK(setgid)
STACKTAP_LONE_HOOK(setegid)
STACKTAP_LONE_HOOK(setregid)
STACKTAP_LONE_HOOK(setresgid)
STACKTAP_LONE_HOOK(setgroups)
STACKTAP_LONE_HOOK(initgroups)
STACKTAP_LONE_HOOK(capset)
STACKTAP_LONE_HOOK(unshare)
STACKTAP_LONE_HOOK(setns)

STACKTAP_HOOK(int, prctl, (int option, Word second, Word third, Word fourth, Word fifth)) {
  return static_cast<int>(control_process(
      option, second, third, [&]() -> Word { return STACKTAP_NEXT(prctl)(option, second, third, fourth, fifth); }));
}

// Every signal stops a traced process, and its parent does not expect the agent's.
STACKTAP_HOOK(Word, ptrace, (int request, Word pid, Word address, Word data)) {
  if (request == PTRACE_TRACEME && is_active()) {
    const ErrnoKept errno_kept;
    ServicePause pause;
    pause.for_good();
    go_dormant_for_good(store::Notice::traced, 0);
  } else if (request == PTRACE_TRACEME && !host.dormant) {
    host.traced_child = own_pid();
  }
  return STACKTAP_NEXT(ptrace)(request, pid, address, data);
}

STACKTAP_HOOK(Word, syscall, (Word number, Word first, Word second, Word third, Word fourth, Word fifth, Word sixth)) {
  const auto call = [=] { return STACKTAP_NEXT(syscall)(number, first, second, third, fourth, fifth, sixth); };
  switch (number) {
    case SYS_rt_sigprocmask:
      if (fourth != sizeof(Mask) || !is_active()) break;
      return as_libc_result(change_mask_directly(static_cast<int>(first), reinterpret_cast<const void*>(second),
                                                 reinterpret_cast<void*>(third)));
    case SYS_rt_sigaction:
      if (fourth != sizeof(Mask) ||
          !change_shared_action_directly(static_cast<int>(first), reinterpret_cast<const void*>(second),
                                         reinterpret_cast<void*>(third)))
        break;
      return 0;
    case SYS_execve:
      if (host.dormant || !is_readable(first)) break;
      return exec_directly(reinterpret_cast<const char*>(first), reinterpret_cast<char* const*>(second),
                           reinterpret_cast<char* const*>(third));
    case SYS_exit:
      if (is_active() && *glibc.thread_count == 1 && own_tid() == host.pid) {
        finish_profile();
        ServicePause pause;
        pause.for_good();
      }
      break;
    case SYS_fork:
    case SYS_clone:
      if ((number == SYS_clone && (!is_like_fork(first) || second != 0)) || !is_active()) break;
      return fork_without_handlers(call);
    case SYS_sigaltstack:
      if (!is_active()) break;
      return as_libc_result(
          change_signal_stack(reinterpret_cast<const stack_t*>(first), reinterpret_cast<stack_t*>(second)));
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

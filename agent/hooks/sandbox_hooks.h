// Keeps the agent out of the way of calls that change credentials, namespaces or what the process may do.
#pragma once

#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "agent/control/service.h"

namespace stacktap::agent {

using Word = long;

/// Reads a filter before it is in force, and gives up whatever it would punish.
void prepare_for_seccomp(bool strict, Word program, ServicePause& pause) noexcept;

/// Before PTRACE_TRACEME. Every signal stops a traced process, and its parent does not expect the agent's.
void prepare_for_tracer() noexcept;

/// Makes a call that the kernel applies to one thread, or allows only in a process that has one.
template <class Call>
auto without_service(Call call) {
  const ServicePause pause;
  return call();
}

template <class Call>
Word install_filter(bool strict, Word program, Call call) {
  ServicePause pause;
  prepare_for_seccomp(strict, program, pause);
  return call();
}

/// `call()` is a `prctl` with these arguments. For strict mode it ignores the third, which most callers leave out.
template <class Call>
Word control_process(Word option, Word second, Word third, Call call) {
  if (option == PR_SET_SECCOMP) return install_filter(second == SECCOMP_MODE_STRICT, third, call);
  const bool restricts = option == PR_SET_NO_NEW_PRIVS || option == PR_CAPBSET_DROP || option == PR_SET_SECUREBITS;
  return restricts ? without_service(call) : call();
}

}  // namespace stacktap::agent

#include "agent/control/fork.h"

#include <pthread.h>

#include "agent/control/service.h"
#include "agent/glibc/module_list.h"
#include "agent/process/process.h"
#include "agent/process/threads.h"
#include "agent/profile/profile.h"
#include "agent/sample/loaded_module.h"
#include "core/protocol/protocol.h"
#include "core/unwind/cfi.h"

namespace stacktap::agent {
namespace {

/// The thread that holds `lifecycle_lock` across a fork.
constinit std::atomic<void*> forking_thread = nullptr;

void before_fork() noexcept {
  // The holder may be waiting for the loader's lock, which this thread may have; so the wait is bounded.
  if (!host.filtered && wait_until([] { return lifecycle_lock.try_lock(); }, 1000)) {
    forking_thread = __builtin_thread_pointer();
  }
  expect_forked_child();
}

void in_parent() noexcept {
  void* self = __builtin_thread_pointer();
  if (forking_thread.compare_exchange_strong(self, nullptr)) lifecycle_lock.unlock();
}

void in_child() noexcept {
  forking_thread = nullptr;
  lifecycle_lock.reset();
  forget_service();
  if (host.filtered) return;
  const ErrnoKept errno_kept;
  SignalsBlocked blocked;
  if (host.unfollowed_child == host.pid) host.unfollowed_child = own_pid();
  host.pid = own_pid();
  if (raw_syscall(SYS_getppid) == 0) host.pid_namespace = protocol::inode_of("/proc/self/ns/pid");
  guessing_walks = 0;
  closing_libraries = 0;
  unwind::reset_after_fork();
  reset_module_list_after_fork();
  forget_other_threads();
  if (!host.dormant && (this_thread == nullptr || !this_thread->registered)) {
    Session* session = current_session.exchange(nullptr);  // It is the parent's until the next step.
    register_own_thread(blocked.mask);
    current_session = session;
  }
  continue_profile_in_child();
}

}  // namespace

bool is_like_fork(long clone_flags) noexcept { return (clone_flags & (CLONE_VM | CLONE_SETTLS | CLONE_FILES)) == 0; }

void enter_bare_child() noexcept {
  if (host.pid != 0) in_child();
}

bool set_up_agent() noexcept {
  return host.pid != 0 || (set_up_process() && pthread_atfork(before_fork, in_parent, in_child) == 0);
}

}  // namespace stacktap::agent

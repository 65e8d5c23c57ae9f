#include "agent/host/fork.h"

#include <pthread.h>

#include "agent/control/service.h"
#include "agent/host/hook.h"
#include "agent/host/process.h"
#include "agent/host/profile.h"
#include "agent/host/threads.h"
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
  forget_other_threads();
  if (!host.dormant && (this_thread == nullptr || !this_thread->settled)) {
    Session* session = current_session.exchange(nullptr);  // It is the parent's until the next step.
    settle_own_thread(blocked.mask);
    current_session = session;
  }
  continue_profile_in_child();
}

/// Not in `in_child`: starting a thread allocates, and the allocator's own fork handler may not have run by then.
pid_t serve_in_child(pid_t result) noexcept {
  if (result == 0) resume_service_in_child();
  return result;
}

struct CloneStart {
  int (*function)(void*);
  void* argument;
};

/// The child reads `start` in its own copy of the parent's stack.
int run_clone(void* start) {
  const CloneStart own = *static_cast<CloneStart*>(start);
  enter_bare_child();
  return own.function(own.argument);
}

}  // namespace

bool is_like_fork(long clone_flags) noexcept { return (clone_flags & (CLONE_VM | CLONE_SETTLS | CLONE_FILES)) == 0; }

void enter_bare_child() noexcept {
  if (host.pid != 0) in_child();
}

bool set_up_fork() noexcept { return pthread_atfork(before_fork, in_parent, in_child) == 0; }

STACKTAP_HOOK(pid_t, fork, ()) { return serve_in_child(STACKTAP_NEXT(fork)()); }

STACKTAP_HOOK(int, daemon, (int keep_directory, int keep_streams)) {
  return serve_in_child(STACKTAP_NEXT(daemon)(keep_directory, keep_streams));
}

STACKTAP_HOOK(pid_t, _Fork, ()) {
  const pid_t result = STACKTAP_NEXT(_Fork)();
  if (result == 0) enter_bare_child();
  return result;
}

STACKTAP_HOOK(int, clone,
              (int (*function)(void*), void* stack, int flags, void* argument, void* parent_tid, void* tls,
               void* child_tid)) {
  CloneStart start{function, argument};
  const bool follows = function != nullptr && is_like_fork(flags) && is_active();
  return STACKTAP_NEXT(clone)(follows ? run_clone : function, stack, flags, follows ? &start : argument, parent_tid,
                              tls, child_tid);
}

}  // namespace stacktap::agent

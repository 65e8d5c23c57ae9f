// Sees the forks that run no fork handlers, and the moment after those that do.
#include <sched.h>

#include "agent/control/fork.h"
#include "agent/control/service.h"
#include "agent/patch/hook.h"
#include "agent/process/process.h"

namespace stacktap::agent {
namespace {

/// Not in the fork handler: starting a thread allocates, and the allocator's own fork handler may not have run by then.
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

STACKTAP_HOOK(pid_t, fork, ()) {
  const pid_t child = STACKTAP_NEXT(fork)();
  if (child < 0) forget_forked_child();
  return serve_in_child(child);
}

STACKTAP_HOOK(int, daemon, (int keep_directory, int keep_streams)) {
  return serve_in_child(STACKTAP_NEXT(daemon)(keep_directory, keep_streams));
}

STACKTAP_NEWER_HOOK("GLIBC_2.34", pid_t, _Fork, ()) { return fork_without_handlers(STACKTAP_NEXT(_Fork)); }

STACKTAP_HOOK(int, clone,
              (int (*function)(void*), void* stack, int flags, void* argument, void* parent_tid, void* tls,
               void* child_tid)) {
  CloneStart start{function, argument};
  const bool follows = function != nullptr && is_like_fork(flags) && is_active();
  if (!follows) return STACKTAP_NEXT(clone)(function, stack, flags, argument, parent_tid, tls, child_tid);
  return fork_without_handlers(
      [&] { return STACKTAP_NEXT(clone)(run_clone, stack, flags, &start, parent_tid, tls, child_tid); });
}

}  // namespace stacktap::agent

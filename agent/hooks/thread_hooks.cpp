// Sees the program's threads start.
#include <pthread.h>
#include <threads.h>

#include "agent/control/startup.h"
#include "agent/patch/hook.h"
#include "agent/process/process.h"
#include "agent/process/threads.h"
#include "agent/sample/signal_sharing.h"

namespace stacktap::agent {
namespace {

using Routine = void* (*)(void*);

struct Start {
  Routine routine;
  void* argument;
};

[[gnu::noinline]] Start begin_thread(ThreadState& prepared) noexcept {
  const Start start{prepared.start_routine, prepared.start_argument};
  if (host.filtered) return start;
  SignalsBlocked blocked;
  if (host.dormant) {
    free_state(prepared);
  } else if (ThreadState* thread = register_own_thread(blocked.mask, &prepared)) {
    watch_own_exit(*thread);
  }
  return start;
}

/// It ends in a tail call, so the program's stacks have no frame of the agent's.
void* run_thread(void* prepared) {
  const Start start = begin_thread(*static_cast<ThreadState*>(prepared));
  return start.routine(start.argument);
}

/// Calls `create(routine, argument)`, which returns 0 for success, so that the new thread registers first.
template <class Create>
int create_watched(Routine routine, void* argument, bool inherits_mask, Create create) {
  ThreadState* prepared = is_active() ? allocate_state() : nullptr;
  if (prepared == nullptr) return create(routine, argument);
  prepared->start_routine = routine;
  prepared->start_argument = argument;
  // The new thread must have the program's mask from its first instruction, or it could swallow a signal.
  const ThreadState* parent = inherits_mask ? this_thread : nullptr;
  const Mask real = parent != nullptr && parent->program_blocks_signal ? change_mask(SIG_BLOCK, 0) : ~Mask{0};
  const Mask hidden = parent != nullptr ? program_mask(*parent, real) & ~real : 0;
  if (hidden != 0) change_mask(SIG_BLOCK, hidden);
  const int result = create(run_thread, prepared);
  if (hidden != 0) change_mask(SIG_UNBLOCK, hidden);
  if (result != 0) free_state(*prepared);
  return result;
}

}  // namespace

STACKTAP_HOOK(int, pthread_create,
              (pthread_t * thread, const pthread_attr_t* attributes, Routine routine, void* argument)) {
  start_once();  // Another library's constructor may come before the agent's.
  sigset_t own_mask;
  const bool inherits_mask =
      attributes == nullptr || glibc.get_start_mask == nullptr || glibc.get_start_mask(attributes, &own_mask) != 0;
  return create_watched(routine, argument, inherits_mask, [&](Routine first, void* with) {
    return STACKTAP_NEXT(pthread_create)(thread, attributes, first, with);
  });
}

// A C11 thread's function returns an int in the same register.
STACKTAP_HOOK(int, thrd_create, (thrd_t * thread, Routine routine, void* argument)) {
  static_assert(thrd_success == 0);
  start_once();
  return create_watched(routine, argument, true,
                        [&](Routine first, void* with) { return STACKTAP_NEXT(thrd_create)(thread, first, with); });
}

}  // namespace stacktap::agent

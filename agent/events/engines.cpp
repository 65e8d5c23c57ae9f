#include "agent/events/engines.h"

#include <sys/prctl.h>

#include "agent/events/alloc_intervals.h"
#include "agent/events/contention.h"
#include "agent/events/live_blocks.h"
#include "agent/events/lock.h"
#include "agent/patch/got_patch.h"
#include "agent/patch/hook.h"
#include "agent/process/process.h"
#include "agent/process/session_use.h"
#include "agent/sample/thread_state.h"

namespace stacktap::agent {
namespace {

/// The recorder reads sleeping threads' stacks, which Yama allows only to an ancestor or a process that was named.
void let_recorder_read(const Session& session) noexcept {
  const pid_t recorder = session.store.header().recorder_pid;
  const bool reads_sleepers = session.plan().records(Event::wall) || session.plan().records(Event::lock);
  if (reads_sleepers && host.interposed && recorder > 0 &&
      session.store.settings().root_pid_namespace == host.pid_namespace) {
    raw_syscall(SYS_prctl, PR_SET_PTRACER, recorder);
  }
}

/// Only the recorder opens counters, so a program that is starting gives it a moment. Its other threads do not.
void wait_for_counters(const Session& session) noexcept {
  constexpr int kMostMilliseconds = 200;
  const store::ThreadSlot* slot = this_thread != nullptr ? this_thread->slot : nullptr;
  if (slot == nullptr || !session.plan().has_counters()) return;
  wait_until([&] { return slot->seen_owner == slot->owner || !session.store.sampling(); }, kMostMilliseconds);
}

}  // namespace

void start_engines(const Session& session) noexcept {
  const Plan& plan = session.plan();
  unsigned groups = 0;
  if (plan.records(Event::alloc)) groups |= kAllocationHooks | kLoaderHooks;
  if (plan.records(Event::lock)) groups |= kLockHooks | kJumpHooks | kLoaderHooks;
  if (plan.tracks_live) groups |= kFreeHooks;
  forget_live_blocks();
  reset_alloc_intervals();
  forget_contentions();
  choose_event_hooks(groups);
  if (plan.records(Event::lock)) check_mutex_layout();
  let_recorder_read(session);
  wait_for_counters(session);
}

void note_program_is_new() noexcept { has_older_blocks = false; }

void stop_engines() noexcept { choose_event_hooks(0); }

void continue_engines_in_child(const Session& session) noexcept {
  reset_live_blocks_after_fork();
  reset_alloc_intervals();
  forget_contentions();
  let_recorder_read(session);
}

}  // namespace stacktap::agent

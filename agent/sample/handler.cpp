#include "agent/sample/handler.h"

#include <utility>

#include "agent/sample/branch_trace.h"
#include "agent/sample/capture.h"
#include "agent/sample/cpu_weight.h"
#include "agent/sample/interrupted_call.h"
#include "agent/sample/signal_sharing.h"
#include "agent/sample/thread_setup.h"
#include "core/arch/native/signal_context.h"
#include "core/arch/native/single_step.h"
#include "core/store/write_section.h"

namespace stacktap::agent {
namespace {

/// Where a thread stands when a signal of the agent's arrives. It goes from `unregistered` to `sampled`. When the
/// program claims the sampling signal it is `displaced`, perhaps after being `pinned`, and then `sampled` again.
enum class Phase : std::uint8_t {
  withdrawn,     ///< It is in no profile, so the signal is a late one.
  unregistered,  ///< It ran before the agent came, and has no signal stack yet.
  sampled,
  displaced,  ///< It must move to `wanted_signal`.
  pinned,     ///< Not yet: the program blocks the old signal, and would find a perf event's samples pending.
};

/// A timer's signal waits for at most a tick or two, unless it is blocked.
constexpr std::uint64_t kTicksOfBlockedSignal = 4;
/// A frame takes a few nanoseconds to walk. Resting this many for each keeps deep walks to a few percent of the time.
constexpr std::uint64_t kRestPerFrame = 100;
constexpr std::size_t kDeepStack = unwind::kMostFramesKept / 2;
/// The recorder answers a request for rules within 20 ms, unless it is starved or still starting.
constexpr std::uint64_t kLongestWaitForRules = 100'000'000;

struct Delivery {
  ThreadState& thread;
  siginfo_t& info;
  ucontext_t& context;
  ProgramHandler program_handler;
};

/// The calling thread's state, if it is registered. Thread-local storage is junk in a thread that glibc did not start,
/// but no perf event is pointed at one, so their signals are spared the check.
ThreadState* own_state(const siginfo_t& info) noexcept {
  if (info.si_code == POLL_IN) return this_thread;
  const pid_t tid = own_tid();
  if (is_glibc_thread(tid)) return this_thread;
  // In the child of a bare `clone`, the control block still has the parent's id.
  return tid == own_pid() && this_thread != nullptr && this_thread->tid == tid ? this_thread : nullptr;
}

/// Which of the recorder's perf events sent `info`; `kPerfSources` if none did. Hold the thread's lock.
std::size_t perf_source_of(const ThreadState& thread, const siginfo_t& info) noexcept {
  if (info.si_code != POLL_IN || info.si_fd <= 0) return store::kPerfSources;
  for (std::size_t source = 0; thread.slot != nullptr && source < store::kPerfSources; ++source) {
    if (info.si_fd == thread.slot->perf_fds[source]) return source;
  }
  // The event may be closed by now, or open again under another number.
  return static_cast<std::size_t>(std::ranges::find(thread.perf_fds, info.si_fd) - thread.perf_fds.begin());
}

bool is_from_perf(const ThreadState& thread, const siginfo_t& info) noexcept {
  return perf_source_of(thread, info) < store::kPerfSources;
}

void take_counter_sample(const Delivery& delivery, const Session& session, Event event) noexcept {
  const CapturedStack captured =
      capture_stack(delivery.thread, session, event, unwind::registers_of(delivery.context), true);
  record_sample(delivery.thread, session, event, captured.stack, session.plan().interval(event));
}

/// What a signal's stack is to the thread's TickAudit.
enum class AuditUse : std::uint8_t { none, tick, clock_sample, tick_after_pass };

/// Call it once for each signal, after weighing it.
AuditUse audit_use_of(ThreadState& thread, const Session& session, bool is_tick) noexcept {
  CpuLedger& ledger = thread.cpu;
  if (thread.slot == nullptr || ledger.user_time_only) return AuditUse::none;
  if (thread.slot->ticks_suffice.load(std::memory_order_relaxed) != 0) {
    return is_tick && !ledger.perf_seen ? AuditUse::tick_after_pass : AuditUse::none;
  }
  const std::uint64_t interval = session.plan().interval(Event::cpu);
  const std::uint64_t tick = session.store.settings().tick;
  if (!ledger.perf_seen || interval < tick || interval > 2 * tick) return AuditUse::none;
  if (!std::exchange(ledger.audit_begun, true)) thread.audit().reset();
  if (!is_tick) return AuditUse::clock_sample;
  return thread.audit().wants_tick() ? AuditUse::tick : AuditUse::none;
}

/// For the stack that was just captured. One too deep to be walked at every tick is left out, so no audit of it ends.
void audit(const Delivery& delivery, const Session& session, AuditUse use, std::size_t depth) noexcept {
  if (use == AuditUse::none || depth == 0 || depth > kDeepStack) return;
  ThreadState& thread = delivery.thread;
  const TickAudit::Stack stack{unwind::registers_of(delivery.context).pc(),
                               std::span(thread.frames()).subspan(1, depth - 1)};
  if (use == AuditUse::clock_sample) return thread.audit().add_clock_sample(stack);
  if (use == AuditUse::tick_after_pass) {
    if (!thread.audit().still_holds(stack)) thread.slot->ticks_suffice = 0;
    return;
  }
  const TickAudit::Intervals intervals{session.store.settings().tick, session.plan().interval(Event::cpu)};
  if (thread.audit().add_tick({stack, thread.cpu.tick_in_kernel, monotonic_now()}, intervals)) {
    thread.slot->ticks_suffice = 1;
  }
}

void take_cpu_sample(const Delivery& delivery, const Session& session) noexcept {
  auto& [thread, info, context, program_handler] = delivery;
  std::uint64_t weight =
      info.si_code == SI_TIMER ? weigh_tick(thread, session, info.si_overrun) : weigh_perf_sample(thread);
  if (thread.left_at_end) weight = std::exchange(*thread.left_at_end, 0), thread.cpu.owed = 0;
  const AuditUse use = audit_use_of(thread, session, info.si_code == SI_TIMER);
  if (weight == 0 && use != AuditUse::tick) return;
  if (thread.rest_until != 0 && monotonic_now() < thread.rest_until) {
    thread.cpu.owed += weight;
    return;
  }

  const std::uint64_t usual = std::max(session.store.settings().tick, session.plan().interval(Event::cpu));
  if (weight > kTicksOfBlockedSignal * usual && returns_from_mask_change(context)) {
    // The signal waited behind a mask that no hook saw, so this stack did not use the time.
    const std::array<store::Id, 1> blocked{session.store.paused() ? store::kPaused : store::kSignalBlocked};
    session.store.charge(account_for(thread, session, Event::cpu, session.store.intern_stack(blocked)), 0, weight);
    thread.sampled_until += weight;
    return;
  }

  // A walk that is no sample loses none. Its troubles go to `trace`, which no profile with clocks records.
  const Event event = weight != 0 ? Event::cpu : Event::trace;
  const CapturedStack captured = capture_stack(thread, session, event, unwind::registers_of(context), true);
  audit(delivery, session, use, captured.depth);
  if (weight == 0) return;
  weight += std::exchange(thread.cpu.owed, 0);
  if (captured.awaits_rules && weight < kLongestWaitForRules) {
    thread.cpu.owed = weight;
    return;
  }
  store::Account account = account_for(thread, session, Event::cpu, captured.stack);
  if (info.si_code == SI_TIMER) account.tag = tag_of_tick(thread, context);
  session.store.add_sample(account, weight, monotonic_now(), current_cpu());
  thread.sampled_until += weight;
  thread.rest_until = captured.depth > kDeepStack ? monotonic_now() + captured.depth * kRestPerFrame : 0;
  if (session.plan().records(Event::trace)) trace_if_due(thread, session, account, weight, context);
}

void take_sample(const Delivery& delivery, const Session& session) noexcept {
  const Plan& plan = session.plan();
  const std::size_t counter = perf_source_of(delivery.thread, delivery.info);
  if (counter < plan.asked_count) return take_counter_sample(delivery, session, plan.asked[counter]);
  if (plan.records(Event::cpu)) take_cpu_sample(delivery, session);
}

Phase phase_of(const ThreadState& thread, const Session* session, Mask real) noexcept {
  if (session == nullptr || thread.session_tag != session->tag) return Phase::withdrawn;
  if (!thread.registered) return Phase::unregistered;
  if (thread.signal == wanted_signal()) return Phase::sampled;
  const bool is_pinned =
      is_sent_by_perf(thread, thread.signal) && thread.timer != kNoTimer && program_mask(thread, real) != real;
  return is_pinned ? Phase::pinned : Phase::displaced;
}

/// Has the timer and the perf events follow a thread that has left `old_signal`, and drops what they still send on
/// that.
void follow_move(ThreadState& thread, const Session* session, int old_signal, Mask real) noexcept {
  if (session != nullptr && thread.signal != old_signal) {
    retarget(thread, *session);
    // A sample could be left pending on the old signal, if the program has blocked it or does so next.
    if (old_signal != 0 && ((real & bit_of(old_signal)) != 0 || is_sent_by_perf(thread, old_signal))) {
      thread.former_signal = old_signal;
    }
  }
  if (thread.former_signal != 0 && !is_sent_by_perf(thread, thread.former_signal)) {
    drop_pending_sample(thread, std::exchange(thread.former_signal, 0));
  }
}

void deliver_programs_signal(Delivery& delivery, const Session* session) noexcept {
  auto& [thread, info, context, program_handler] = delivery;
  Mask& mask = mask_in(context.uc_sigmask);
  const int old_signal = thread.signal;
  const bool held_back = hold_back(thread, info.si_signo, mask);
  if (!held_back) program_handler = pass_on(&thread, info, context);
  follow_move(thread, session, old_signal, mask);
  if (!held_back) return;
  if (info.si_code == SI_TKILL && thread.former_signal != 0) thread.held_back = info;
  send_again(info);
}

void deliver_own_signal(Delivery& delivery, const Session* session) noexcept {
  auto& [thread, info, context, program_handler] = delivery;
  Mask& mask = mask_in(context.uc_sigmask);  // `sigreturn` installs this, and `uc_stack`.
  const int old_signal = thread.signal;
  switch (phase_of(thread, session, mask)) {
    case Phase::withdrawn:
      return;
    case Phase::unregistered:
      register_thread(thread, mask, context.uc_stack);
      break;
    case Phase::pinned:
      thread.slot->signal = 0;  // The recorder closes the event, and a later tick moves the thread.
      break;
    case Phase::displaced:
      mask = keep_deliverable(thread, program_mask(thread, mask));
      break;
    case Phase::sampled:
      break;
  }
  const bool came_in_ring = thread.waits_in_ring && !thread.cpu.user_time_only;
  const bool needs_other_timer = came_in_ring || info.si_signo == kSetupSignal;
  if (needs_other_timer && thread.signal == old_signal) retarget(thread, *session);
  follow_move(thread, session, old_signal, mask);

  if (!session->store.sampling() && thread.left_at_end.value_or(0) == 0) return disarm(thread);
  if (came_in_ring || (info.si_code != SI_TIMER && thread.slot == nullptr)) return;
  const store::WriteSection writing(thread.slot);
  take_sample(delivery, session->in_current_part());
}

[[gnu::noinline]] void deliver(Delivery& delivery, bool has_lock) noexcept {
  auto& [thread, info, context, program_handler] = delivery;
  const bool is_tick = timer_owner(info) == &thread;
  if (is_tick) repair_interrupted_call(thread, context);
  // Another thread is starting or stopping the profile. The next sample is charged this one's time.
  if (!has_lock) return;
  (is_tick || is_from_perf(thread, info)) ? deliver_own_signal(delivery, current_session)
                                          : deliver_programs_signal(delivery, current_session);
}

/// Returns the program's handler if the signal is for it.
[[gnu::noinline]] ProgramHandler dispatch(siginfo_t& info, ucontext_t& context) noexcept {
  ThreadState* timed = timer_owner(info);
  ThreadState* thread = timed != nullptr ? timed : own_state(info);
  if (thread == nullptr) return pass_on(nullptr, info, context);
  if ((thread->trace.is_running || is_stepping(context)) && follow_trace(*thread, info, context)) return {};

  const ThreadLock lock(*thread);
  if (!lock && timed == nullptr) return info.si_code == POLL_IN ? ProgramHandler{} : pass_on(thread, info, context);
  if (!lock && thread->tid != own_tid()) return {};
  Delivery delivery{*thread, info, context};
  auto on_agent_stack = [&] { deliver(delivery, static_cast<bool>(lock)); };
  run_on_agent_stack(*thread, on_agent_stack);
  return delivery.program_handler;
}

}  // namespace

void handle_signal(int signal, siginfo_t* info, void* context) {
  auto& interrupted = *static_cast<ucontext_t*>(context);
  const ProgramHandler handler = dispatch(*info, interrupted);
  if (handler.function == nullptr) return mark_signal_return();
  if (STACKTAP_IS_CALLED_BY_KERNEL(context))
    enter_program_handler(signal, *info, interrupted, handler, __builtin_return_address(0));
  handler.function(signal, info, context);
}

void drop_pending_sample(ThreadState& thread, int signal) noexcept {
  const Mask only = bit_of(signal);
  const timespec at_once{};
  // A timer's signal queues beside a perf event's, and the program may have one for the thread and one for the process.
  constexpr int kMostPending = 4;
  std::array<siginfo_t, 2> programs{};
  std::size_t kept = 0;
  int taken = 0;
  for (; taken < kMostPending && kept < programs.size(); ++taken) {
    if (raw_syscall(SYS_rt_sigtimedwait, &only, &programs[kept], &at_once, sizeof only) != signal) break;
    if (!is_sampling_signal(programs[kept])) ++kept;
  }
  // Equal signals merge, so a sample that came first stands for the one that was held back.
  const bool was_swallowed = thread.held_back.si_signo == signal && taken != 0 && kept == 0;
  if (was_swallowed) send_again(thread.held_back);
  thread.held_back.si_signo = 0;
  for (std::size_t i = 0; i < kept; ++i) send_again(programs[i]);
}

bool is_sampling_signal(const siginfo_t& info) noexcept {
  if (timer_owner(info) != nullptr) return true;
  ThreadState* thread = own_state(info);
  if (thread == nullptr || info.si_code != POLL_IN || !is_in_front(info.si_signo)) return false;
  const SignalsBlocked blocked;
  const ThreadLock lock(*thread);
  return !lock || is_from_perf(*thread, info);
}

}  // namespace stacktap::agent

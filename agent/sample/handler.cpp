#include "agent/sample/handler.h"

#include <utility>

#include "agent/sample/capture.h"
#include "agent/sample/cpu_weight.h"
#include "agent/sample/interrupted_call.h"
#include "agent/sample/signal_sharing.h"
#include "agent/sample/thread_setup.h"
#include "core/store/write_section.h"

namespace stacktap::agent {
namespace {

struct Delivery {
  ThreadState& thread;
  siginfo_t& info;
  ucontext_t& context;
  SignalHandler program_handler = nullptr;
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

void take_cpu_sample(const Delivery& delivery, const Session& session) noexcept {
  auto& [thread, info, context, program_handler] = delivery;
  std::uint64_t weight =
      info.si_code == SI_TIMER ? weigh_tick(thread, session, info.si_overrun) : weigh_perf_sample(thread);
  if (weight == 0) return;
  if (thread.rest_until != 0 && monotonic_now() < thread.rest_until) {
    thread.cpu.owed += weight;
    return;
  }

  const std::uint64_t usual = std::max(session.store.settings().tick, session.plan().interval(Event::cpu));
  if (weight > 4 * usual && returns_from_mask_change(context)) {
    // The signal waited behind a mask that no hook saw, so this stack did not use the time.
    const std::array<store::Id, 1> blocked{session.store.paused() ? store::kPaused : store::kSignalBlocked};
    session.store.charge(account_for(thread, session, Event::cpu, session.store.intern_stack(blocked)), 0, weight);
    return;
  }

  const CapturedStack captured = capture_stack(thread, session, Event::cpu, unwind::registers_of(context), true);
  record_sample(thread, session, Event::cpu, captured.stack, weight + std::exchange(thread.cpu.owed, 0));
  // Walking 20,000 frames 10,000 times a second would leave the program no time. This keeps walks to a few percent.
  constexpr std::uint64_t kRestPerFrame = 100;
  const bool deep = captured.depth > unwind::kMostFramesKept / 2;
  thread.rest_until = deep ? monotonic_now() + captured.depth * kRestPerFrame : 0;
}

void take_sample(const Delivery& delivery, const Session& session) noexcept {
  const Plan& plan = session.plan();
  const std::size_t counter = perf_source_of(delivery.thread, delivery.info);
  if (counter < plan.asked_count) return take_counter_sample(delivery, session, plan.asked[counter]);
  if (plan.records(Event::cpu)) take_cpu_sample(delivery, session);
}

/// Whether the thread must keep its signal for now: the program has it blocked, and would find a perf event's samples
/// pending. The recorder is asked to close the event, and a later tick moves the thread.
bool must_put_off_move(ThreadState& thread, Mask real) noexcept {
  const bool must =
      is_sent_by_perf(thread, thread.signal) && thread.timer != kNoTimer && program_mask(thread, real) != real;
  if (must) thread.slot->signal = 0;
  return must;
}

void deliver(Delivery& delivery) noexcept {
  auto& [thread, info, context, program_handler] = delivery;
  const Session* session = current_session.load();
  const bool ours = info.si_code == SI_TIMER ? timer_owner(info) == &thread : is_from_perf(thread, info);
  Mask& mask = mask_in(context.uc_sigmask);
  const int signal_before = thread.signal;
  if (ours && info.si_code == SI_TIMER) repair_interrupted_call(thread, context);

  const bool held_back = !ours && hold_back(thread, info.si_signo, mask);
  if (!ours) {
    if (!held_back) program_handler = pass_on(&thread, info, context);
  } else if (session == nullptr || thread.session_tag != session->tag) {
    return;
  } else if (!thread.registered) {
    register_thread(thread, mask, context.uc_stack);  // `sigreturn` installs both.
  } else if (signal_before != wanted_signal() && !must_put_off_move(thread, mask)) {
    mask = keep_deliverable(thread, program_mask(thread, mask));
  }
  const bool moved = session != nullptr && thread.signal != signal_before;
  if (moved || (ours && info.si_signo == kSetupSignal)) retarget(thread, *session);
  // A sample could be left pending on the old signal, if the program has blocked it or does so next.
  if (moved && signal_before != 0 && ((mask & bit_of(signal_before)) != 0 || is_sent_by_perf(thread, signal_before))) {
    thread.former_signal = signal_before;
  }
  if (thread.former_signal != 0 && !is_sent_by_perf(thread, thread.former_signal)) {
    drop_pending_sample(thread, std::exchange(thread.former_signal, 0));
  }
  if (held_back) {
    if (info.si_code == SI_TKILL && thread.former_signal != 0) thread.held_back = info;
    send_again(info);
  }
  if (!ours) return;

  if (!session->store.sampling()) return disarm(thread);

  if (info.si_code != SI_TIMER && thread.slot == nullptr) return;
  if (!session->plan().has_periods) return take_sample(delivery, *session);
  const store::WriteSection writing(thread.slot);
  take_sample(delivery, session->in_current_period());
}

/// Returns the program's handler if the signal is for it.
[[gnu::noinline]] SignalHandler dispatch(siginfo_t& info, ucontext_t& context) noexcept {
  ThreadState* timed = timer_owner(info);
  ThreadState* thread = timed != nullptr ? timed : own_state(info);
  if (thread == nullptr) return pass_on(nullptr, info, context);

  const ThreadLock lock(*thread);
  if (!lock) {
    // Another thread is starting or stopping the profile. The next sample is charged this one's time.
    const bool ours = timed != nullptr || info.si_code == POLL_IN;
    return ours ? nullptr : pass_on(thread, info, context);
  }
  Delivery delivery{*thread, info, context};
  const stack_t stack = thread->agent_stack();
  if (reinterpret_cast<Address>(&delivery) - reinterpret_cast<Address>(stack.ss_sp) < stack.ss_size) {
    deliver(delivery);
  } else {
    stacktap_call_on_stack(
        &delivery, [](void* argument) { deliver(*static_cast<Delivery*>(argument)); }, thread);
  }
  return delivery.program_handler;
}

}  // namespace

void handle_signal(int signal, siginfo_t* info, void* context) {
  if (const SignalHandler program_handler = dispatch(*info, *static_cast<ucontext_t*>(context))) {
    program_handler(signal, info, context);
  }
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

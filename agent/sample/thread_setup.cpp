#include "agent/sample/thread_setup.h"

#include <utility>

#include "agent/sample/loaded_module.h"
#include "agent/sample/signal_sharing.h"

namespace stacktap::agent {
namespace {

/// The high bits of the value that the agent's timers send. No pointer has them. The low bits are the thread's index.
constexpr std::uint64_t kTimerCookie = 0xd7a9'7a70'0000'0000;

sigevent timer_event(const ThreadState& thread, int signal) noexcept {
  sigevent event{};
  event.sigev_value.sival_ptr = reinterpret_cast<void*>(kTimerCookie | thread.index);
  event.sigev_signo = signal;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = thread.tid;
  return event;
}

/// The timer is due after a microsecond of CPU, but the kernel looks at it only on a tick. So it fires on every tick
/// that finds the thread running, and a thread that runs in short bursts is as likely to be seen as any.
void arm(ThreadState& thread, const Session& session) noexcept {
  const sigevent event = timer_event(thread, thread.registered ? thread.signal.load() : kSetupSignal);
  stand_in_front(event.sigev_signo);
  // A new timer knows nothing of the time before it, so its first tick reads the clock.
  thread.cpu.ticks_seen -= thread.cpu.ticks_seen % kTicksPerClockReading;

  const timespec soon{.tv_nsec = kTimerPeriod};
  const itimerspec schedule{.it_interval = thread.registered ? soon : timespec{}, .it_value = soon};
  const bool needs_timer = !thread.registered || session.plan().records(Event::cpu);
  if (has_io_rings) thread.waits_in_ring = true;
  const ThreadClock clock = thread.waits_in_ring ? ThreadClock::user_ticks : ThreadClock::exact;
  if (thread.waits_in_ring && !std::exchange(thread.cpu.user_time_only, true))
    session.note(store::Notice::io_uring, has_io_rings ? 1 : 0);
  const long error =
      needs_timer ? raw_syscall(SYS_timer_create, clock_of(thread.tid, clock), &event, &thread.timer) : -EINVAL;
  if (error == 0) {
    raw_syscall(SYS_timer_settime, thread.timer, 0, &schedule, nullptr);
  } else if (error != -EINVAL) {  // EINVAL: it needs none, or has ended.
    session.note(store::Notice::no_timer, -error);
  }
  // A thread that is about to change its signal gets no perf event yet, which it would have to wait for.
  const bool takes_perf = thread.registered && thread.has_own_tls && thread.signal == wanted_signal();
  if (thread.slot != nullptr && takes_perf) thread.slot->signal = event.sigev_signo;
}

}  // namespace

void register_thread(ThreadState& thread, Mask& mask, stack_t& signal_stack) noexcept {
  thread.has_own_tls = is_glibc_thread(thread.tid);
  if (thread.has_own_tls) {
    this_thread = &thread;
    // glibc puts a thread's control block at the top of its stack. The first thread's is elsewhere.
    const auto block = reinterpret_cast<Address>(__builtin_thread_pointer());
    thread.stack_top = thread.tid == glibc.first_tid ? glibc.first_frame + unwind::kWord : block;
    thread.stack_low = (thread.stack_top - 1) & ~(kPage - 1);
  }
  mask = keep_deliverable(thread, program_mask(thread, mask));
  signal_stack.ss_flags &= ~SS_ONSTACK;
  signal_stack = choose_signal_stack(thread, signal_stack);
  thread.registered = true;
}

void enroll(ThreadState& thread, const Session& session, std::uint64_t charged_until) noexcept {
  if (thread.session_tag == session.tag || !session.store.sampling()) return;
  thread.session_tag = session.tag;
  thread.record = store::kNoId;
  thread.samples = 0;
  thread.rest_until = 0;
  thread.sampled_until = charged_until;
  thread.left_at_end.reset();
  thread.trace.due_at = 0;
  thread.events = {};
  thread.allocations = {};
  thread.random = store::mix(session.store.settings().start_time + session.process, thread.tid);
  // Threads are alike if they start in the same function. First threads are if they run the same program.
  const std::uint64_t origin = thread.start_routine != nullptr ? reinterpret_cast<Address>(thread.start_routine)
                                                               : program_image.segments.back().p_vaddr;
  thread.cpu = {.charged_until = charged_until,
                .tail_pool = static_cast<std::uint32_t>(store::mix(0, origin) % store::kTailPools)};
  if (const auto index = session.store.header().used_slots.take()) {
    thread.slot = &session.store.slots()[*index];
    thread.slot->ticks = 0;
    thread.slot->waiting_since = 0;
    thread.slot->perf_signal = 0;
    for (auto& fd : thread.slot->perf_fds) fd = 0;
    thread.slot->perf_period = 0;
    thread.slot->ticks_suffice = 0;
    thread.slot->owner = std::uint64_t{session.process} << 32U | static_cast<std::uint32_t>(thread.tid);
  }
  arm(thread, session);
}

void retarget(ThreadState& thread, const Session& session) noexcept {
  if (thread.session_tag != session.tag) return;
  disarm(thread);
  if (session.store.sampling()) arm(thread, session);
}

bool start_watchdog(const ThreadState& thread, long nanoseconds, int& timer) noexcept {
  const sigevent event = timer_event(thread, thread.signal);
  const itimerspec once{.it_value = {.tv_nsec = nanoseconds}};
  if (raw_syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0) return false;
  raw_syscall(SYS_timer_settime, timer, 0, &once, nullptr);
  return true;
}

void delete_timer(ThreadState& thread) noexcept {
  if (thread.timer != kNoTimer) raw_syscall(SYS_timer_delete, thread.timer);
  thread.timer = kNoTimer;
}

void disarm(ThreadState& thread) noexcept {
  delete_timer(thread);
  if (thread.slot == nullptr) return;
  thread.slot->signal = 0;
  // An event that is closed already may have left a signal pending.
  std::ranges::copy(thread.slot->perf_fds, thread.perf_fds.begin());
}

void withdraw(ThreadState& thread, const Session& session) noexcept {
  disarm(thread);
  thread.session_tag = 0;
  if (thread.slot == nullptr) return;
  thread.slot->owner = 0;
  session.store.header().used_slots.release(static_cast<std::uint32_t>(thread.slot - session.store.slots().data()));
  thread.slot = nullptr;
}

ThreadState* timer_owner(const siginfo_t& info) noexcept {
  const std::uint64_t index = reinterpret_cast<std::uint64_t>(info.si_value.sival_ptr) ^ kTimerCookie;
  return info.si_code == SI_TIMER && index < all_threads.size() ? all_threads[index].load() : nullptr;
}

}  // namespace stacktap::agent

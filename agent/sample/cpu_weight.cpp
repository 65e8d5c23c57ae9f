#include "agent/sample/cpu_weight.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/arch/native/signal_context.h"
#include "core/store/tags.h"

namespace stacktap::agent {
namespace {

/// A thread that ran for n ticks is missed by all of them only if it runs in step with them. Beyond this many, what is
/// left at its end is no tail.
constexpr std::uint64_t kMostTicksInTail = 8;

/// The part of the backlog that a sample takes on is 1 in this. Less would leave a phase's time to the next phase, and
/// more would give one sample the whole of a chance gap.
constexpr std::uint64_t kSamplesToCatchUp = 16;
/// The backlog that a thread's samples come to rest at, in ticks. With none, a sample that came early could not take
/// its own tick, and would count for less than one that came late.
constexpr std::uint64_t kUsualBacklog = 2;
/// This bounds what is missing from a thread's total at any moment.
constexpr std::uint64_t kLargestBacklog = 2 * kUsualBacklog;
/// Until it has had this many, a thread may end before a steady share has caught up. So it is charged in full.
constexpr std::uint64_t kYoungTicks = 2 * kSamplesToCatchUp;

constexpr std::uint64_t less_or_zero(std::uint64_t value, std::uint64_t part) noexcept {
  return value > part ? value - part : 0;
}

/// More than this is left as unsampled.
std::uint64_t longest_tail(const Session& session) noexcept {
  return kMostTicksInTail * std::max(session.store.settings().tick, session.plan().interval(Event::cpu));
}

/// Thins ticks out to the interval, at random distances so that no period of the program's can match them.
bool is_due(ThreadState& thread, const Session& session, std::uint64_t elapsed) noexcept {
  const std::uint64_t interval = session.plan().interval(Event::cpu);
  if (interval <= session.store.settings().tick) return true;
  std::uint64_t& wait = thread.cpu.wait;
  if (wait == 0) wait = 1 + thread.next_random() % interval;
  if (wait > elapsed) {
    wait -= elapsed;
    return false;
  }
  wait = std::max<std::uint64_t>(less_or_zero(wait + interval / 2 + thread.next_random() % interval, elapsed), 1);
  return true;
}

std::uint64_t take_tails(const ThreadState& thread, const Session& session) noexcept {
  std::atomic<std::uint64_t>& pool = session.store.header().tail_pools[thread.cpu.tail_pool];
  const std::uint64_t found = pool.exchange(0, std::memory_order_relaxed);
  const std::uint64_t taken = std::min(found, longest_tail(session));
  if (found != taken) pool.fetch_add(found - taken, std::memory_order_relaxed);
  if (auto* process = session.record()) process->cpu_carried -= static_cast<std::int64_t>(taken);
  return taken;
}

/// How much of `uncharged` a sample takes that stands for `ticks`. Taking all would favour code that follows a long
/// stretch without a tick, so a sample takes about its own ticks, and the real clock only steers.
constexpr std::uint64_t steady_share(std::uint64_t uncharged, std::uint64_t ticks) noexcept {
  const std::uint64_t steered = ticks + uncharged / kSamplesToCatchUp - kUsualBacklog * ticks / kSamplesToCatchUp;
  return std::clamp(steered, less_or_zero(uncharged, kLargestBacklog * ticks), uncharged);
}

std::uint64_t own_kernel_ticks() noexcept {
  return less_or_zero(own_clock(ThreadClock::ticks), own_clock(ThreadClock::user_ticks));
}

/// What the perf samples left uncharged is kernel time, but for the half period that has passed, on average, since the
/// latest of them.
std::uint64_t weigh_kernel_tick(ThreadState& thread, const Session& session, std::uint64_t period) noexcept {
  CpuLedger& ledger = thread.cpu;
  const std::uint64_t now = ledger.clock;
  const std::uint64_t kernel_ticks = 1 + own_kernel_ticks();
  const std::uint64_t before = std::exchange(ledger.kernel_ticks, kernel_ticks);
  const std::uint64_t elapsed = before == 0 ? 0 : less_or_zero(kernel_ticks, before);
  // A perf event's clock also runs while a hypervisor has taken the CPU away.
  const std::uint64_t stolen = less_or_zero(ledger.charged_until, now + period / 2);
  ledger.charged_until -= stolen;
  ledger.correction -= static_cast<std::int64_t>(stolen);
  ledger.passed_ticks += elapsed;
  ledger.tick_in_kernel = elapsed != 0;
  if (elapsed == 0 || !is_due(thread, session, elapsed)) return 0;

  const std::uint64_t uncharged = less_or_zero(now, ledger.charged_until + period / 2);
  const std::uint64_t weight = steady_share(uncharged, std::exchange(ledger.passed_ticks, 0));
  ledger.charged_until += weight;
  return weight;
}

constexpr std::uint64_t time_of(int overruns) noexcept {
  return (static_cast<std::uint64_t>(overruns) + 1) * kTimerPeriod;
}

/// For a timer that counts user time, which the kernel does in whole ticks. A perf event sees the same time better.
std::uint64_t weigh_user_tick(ThreadState& thread, const Session& session, int overruns) noexcept {
  CpuLedger& ledger = thread.cpu;
  if (thread.slot != nullptr && thread.slot->perf_period != 0 && ledger.perf_seen) return 0;
  ledger.unweighed_ticks += time_of(overruns);
  return is_due(thread, session, time_of(overruns)) ? std::exchange(ledger.unweighed_ticks, 0) : 0;
}

/// The timer's overruns tell how far the exact clock has moved, so it is read only now and then, to make up for signals
/// that were passed over. Returns that distance.
std::uint64_t advance_clock(CpuLedger& ledger, int overruns) noexcept {
  const std::uint64_t moved = time_of(overruns);
  const bool reads = ledger.ticks_seen++ % kTicksPerClockReading == 0 || overruns == std::numeric_limits<int>::max();
  ledger.clock = reads ? own_clock(ThreadClock::exact) : ledger.clock + moved;
  return moved;
}

/// Adds the ticks since the thread's latest signal. Only after a long stretch can that have been more than one, in a
/// long system call, so only then is the kernel asked.
void count_ticks(CpuLedger& ledger, std::uint64_t moved, std::uint64_t tick) noexcept {
  if (ledger.all_ticks != 0 && moved < tick + tick / 2) {
    ledger.all_ticks += tick;
    ledger.unweighed_ticks += tick;
    return;
  }
  const std::uint64_t before = std::exchange(ledger.all_ticks, own_clock(ThreadClock::ticks));
  ledger.unweighed_ticks += before == 0 ? moved : std::max(less_or_zero(ledger.all_ticks, before), tick);
}

}  // namespace

std::uint64_t weigh_tick(ThreadState& thread, const Session& session, int overruns) noexcept {
  CpuLedger& ledger = thread.cpu;
  if (ledger.user_time_only) return weigh_user_tick(thread, session, overruns);
  const std::uint64_t moved = advance_clock(ledger, overruns);
  if (store::ThreadSlot* slot = thread.slot) {
    slot->ticks.store(slot->ticks.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    const std::uint64_t period = slot->perf_period.load(std::memory_order_relaxed);
    if (period != 0 && ledger.perf_seen) return ledger.all_ticks = 0, weigh_kernel_tick(thread, session, period);
  }
  ledger.charged_until -= static_cast<std::uint64_t>(std::exchange(ledger.correction, 0));
  ledger.perf_seen = false;
  ledger.kernel_ticks = 0;
  const bool is_young = ledger.ticks_seen <= kYoungTicks;
  if (!is_young) count_ticks(ledger, moved, session.store.settings().tick);
  if (!is_due(thread, session, session.store.settings().tick)) return 0;

  std::uint64_t weight = less_or_zero(ledger.clock, ledger.charged_until);
  if (!is_young) weight = steady_share(weight, std::exchange(ledger.unweighed_ticks, 0));
  ledger.charged_until += weight;
  return std::exchange(ledger.sampled, true) ? weight : weight + take_tails(thread, session);
}

std::uint64_t weigh_perf_sample(ThreadState& thread) noexcept {
  CpuLedger& ledger = thread.cpu;
  const std::uint64_t period = thread.slot->perf_period.load(std::memory_order_relaxed);
  if (period == 0) return 0;
  if (ledger.user_time_only) return ledger.perf_seen = true, period;
  if (!ledger.perf_seen) {
    // What the ticks missed so far is spread over the next samples, not given to this one alone.
    const std::uint64_t now = own_clock(ThreadClock::exact);
    ledger.correction = static_cast<std::int64_t>(now - ledger.charged_until - period);
    ledger.charged_until = now - period;
    ledger.perf_seen = ledger.sampled = true;
  }
  // A sample keeps between half and twice its usual weight.
  const auto limit = static_cast<std::int64_t>(period);
  const std::int64_t adjustment = std::clamp(ledger.correction, -limit / 2, limit);
  ledger.correction -= adjustment;
  ledger.charged_until += period;
  return static_cast<std::uint64_t>(limit + adjustment);
}

std::uint64_t tag_of_tick(ThreadState& thread, const ucontext_t& context) noexcept {
  const bool in_call = returns_from_call(context) || call_to_restart(context);
  if (thread.cpu.user_time_only) return 0;
  if (thread.cpu.perf_seen) return in_call ? store::kSystemCallTag : store::kPageFaultTag;
  if (in_call) return thread.cpu.kernel_time_seen = 0, store::kSystemCallTag;
  if (!may_return_from_fault(context)) return 0;
  // Only the kernel's clock tells a fault in `memcpy` from a tick there, and only if no system call has moved it.
  const std::uint64_t before = std::exchange(thread.cpu.kernel_time_seen, 1 + own_kernel_ticks());
  const bool is_fault = before != 0 ? thread.cpu.kernel_time_seen > before : !may_be_in_string_instruction(context);
  return is_fault ? store::kPageFaultTag : 0;
}

void pass_over_tick(ThreadState& thread, int overruns) noexcept { advance_clock(thread.cpu, overruns); }

void leave_uncharged(ThreadState& thread, std::uint64_t time) noexcept {
  thread.cpu.charged_until += time;
  thread.cpu.kernel_time_seen = 0;
}

void hand_on_tail(ThreadState& thread, const Session& session) noexcept {
  if (thread.session_tag != session.tag || thread.cpu.perf_seen || thread.cpu.user_time_only ||
      !session.store.sampling() || !session.plan().records(Event::cpu))
    return;
  const std::uint64_t tail = less_or_zero(own_clock(ThreadClock::exact), thread.cpu.charged_until);
  if (tail > longest_tail(session)) return;
  thread.cpu.charged_until += tail;
  session.store.header().tail_pools[thread.cpu.tail_pool].fetch_add(tail, std::memory_order_relaxed);
  if (auto* process = session.record()) process->cpu_carried += static_cast<std::int64_t>(tail);
}

}  // namespace stacktap::agent

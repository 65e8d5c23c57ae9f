#include "agent/sample/branch_trace.h"

#include <utility>

#include "agent/sample/capture.h"
#include "agent/sample/cpu_weight.h"
#include "agent/sample/loaded_module.h"
#include "agent/sample/signal_sharing.h"
#include "agent/sample/thread_setup.h"
#include "agent/sample/trace_safety.h"
#include "core/arch/native/single_step.h"
#include "core/store/write_section.h"

namespace stacktap::agent {
namespace {

using Flow = unwind::StepEffect::Flow;

/// Four times what 32 branches usually take.
constexpr std::uint32_t kMostTraceSteps = 1024;
/// A debugger that attaches in a trace would stop at each step. It takes longer than this, and then the timer's signal
/// ends the trace before the next one.
constexpr long kLongestTrace = 20'000'000;
/// At the default interval, a thread runs for this many times the length of a trace before the next.
constexpr std::uint64_t kRunPerTraceTime = 100;

/// Code in no module may change between a look and a step. The agent's own is no part of the program's path.
std::optional<LoadedModule> traceable_module(Address address) noexcept {
  const auto module = LoadedModule::at(address);
  const bool fits =
      module && module->has_code_at(address) && !module->has_code_at(reinterpret_cast<Address>(&traceable_module));
  return fits ? module : std::nullopt;
}

unwind::StepEffect effect_at(const LoadedModule& module, Address address) noexcept {
  unwind::InstructionBytes code{};
  std::size_t size = 0;
  for (; size < unwind::kLongestInstruction && module.has_code_at(address + size); ++size) {
    if ((size == 0 || (address + size) % kPage == 0) && !is_readable(address + size)) break;
    code[size] = *reinterpret_cast<const volatile std::uint8_t*>(address + size);
  }
  const unwind::StepEffect effect = unwind::decode_step(code);
  return effect.length <= size ? effect : unwind::StepEffect();
}

/// Traces meet far more addresses than stacks do, and must leave those room.
store::Id traced_location(Address address, const Session& session) noexcept {
  const auto module = LoadedModule::at(address);
  return module ? module->location_of(address, session, session.store.locations().capacity() / 2) : store::kTableFull;
}

/// False if there is no room for its location, or for that of the branch that led there.
bool begin_stretch(TraceLedger& trace, const Session& session, Address address) noexcept {
  store::TraceRecord& record = trace.record;
  const store::Id to = traced_location(address, session);
  const store::Id from = record.stretches != 0 ? traced_location(trace.address, session) : to;
  if (to == store::kTableFull || from == store::kTableFull) return false;
  if (record.stretches != 0) record.path[record.stretches - 1].back() = from;
  record.path[record.stretches++] = {to, to};
  return true;
}

/// Takes in that the thread has come to `context`. Returns whether the instruction there may be stepped.
bool arrive(TraceLedger& trace, const Session& session, const ucontext_t& context) noexcept {
  const Address address = next_instruction(context);
  const Address following = trace.address + trace.effect.length;
  const Flow flow = trace.effect.flow;
  const bool stays = (flow <= Flow::conditional && address == following) ||  //
                     (flow == Flow::repeats && address == trace.address);
  const bool jumps =
      flow == Flow::indirect || (flow >= Flow::conditional && address == following + trace.effect.distance);
  const bool is_first = trace.steps++ == 0;
  // Otherwise the kernel has moved it, as out of a restartable sequence.
  const auto module = is_first || stays || jumps ? traceable_module(address) : std::nullopt;
  if (!module || ((is_first || !stays) && !begin_stretch(trace, session, address))) return false;

  trace.address = address;
  trace.effect = effect_at(*module, address);
  const std::uint64_t needed = trace.effect.flow == Flow::repeats ? turns_left(context) : 1;
  return trace.effect.flow != Flow::unsafe && trace.record.stretches < trace.record.path.size() &&
         needed <= kMostTraceSteps - std::min(trace.steps, kMostTraceSteps);
}

/// Null once the thread has left the profile.
const Session* session_of(const ThreadState& thread, const ThreadLock& lock) noexcept {
  const Session* session = lock ? current_session.load() : nullptr;
  return session != nullptr && thread.session_tag == session->tag && session->store.sampling() ? session : nullptr;
}

void keep_trace(ThreadState& thread, const Session& session) noexcept {
  TraceLedger& trace = thread.trace;
  const std::uint64_t spent = own_clock(ThreadClock::exact) - trace.cpu_at_start;
  if (session.plan().adapts_trace_interval) trace.due_at = std::max(trace.due_at, spent * kRunPerTraceTime);
  trace.record.cpu_time = spent;
  const store::Id end = traced_location(trace.address, session);
  if (end != store::kTableFull) trace.record.path[trace.record.stretches - 1].back() = end;
  session.store.traces().push(trace.record);

  leave_uncharged(thread, spent);
  const store::WriteSection writing(thread.slot);
  const Session part = session.in_current_part();
  const auto unshown = part.store.intern_stack(std::array<store::Id, 1>{store::kPaused});
  part.store.charge(account_for(thread, part, Event::cpu, unshown), 0, spent);
}

void end_trace(ThreadState& thread, const Session* session, ucontext_t& context) noexcept {
  TraceLedger& trace = thread.trace;
  set_stepping(context, false);
  mask_in(context.uc_sigmask) = trace.program_mask;
  raw_syscall(SYS_timer_delete, trace.watchdog);
  trace.is_running = false;
  if (session != nullptr) keep_trace(thread, *session);
  --running_traces;
}

/// Returns why it did not.
std::optional<store::Loss> begin_trace(ThreadState& thread, const Session& session, ucontext_t& context) noexcept {
  TraceLedger& trace = thread.trace;
  if (const auto obstacle = obstacle_to_tracing(thread, session, context)) return obstacle;
  trace.steps = 0;
  trace.cpu_at_start = own_clock(ThreadClock::exact);
  if (!arrive(trace, session, context) || !start_watchdog(thread, kLongestTrace, trace.watchdog)) {
    return store::Loss::trace_unsafe;
  }
  Mask& mask = mask_in(context.uc_sigmask);
  trace.program_mask = std::exchange(mask, mask_in_trace(thread, mask));
  trace.is_running = true;
  set_stepping(context, true);
  return std::nullopt;
}

/// On the agent's stack. `info` is null for a signal that goes to a handler of the program's.
[[gnu::noinline]] bool take_in_trace(ThreadState& thread, siginfo_t* info, ucontext_t& context) noexcept {
  TraceLedger& trace = thread.trace;
  const bool is_step = info != nullptr && info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE;
  if (!trace.is_running) {
    // A debugger puts the registers back after it has called a function, with the flag of a trace that is long over.
    const bool is_stray = is_step && trace.has_timed_out && !program_uses_traps();
    if (is_stray) set_stepping(context, false);
    return is_stray;
  }
  const ThreadLock lock(thread);
  const Session* session = session_of(thread, lock);
  const bool is_timer = info != nullptr && timer_owner(*info) == &thread;
  if (is_timer && info->si_timerid != trace.watchdog) return pass_over_tick(thread, info->si_overrun), true;
  if (is_step && session != nullptr && arrive(trace, *session, context) &&
      !has_signal_waiting(thread, trace.program_mask)) {
    return true;
  }
  trace.has_timed_out = trace.has_timed_out || is_timer;
  end_trace(thread, session, context);
  const bool was_let_in = info != nullptr && !is_step && (trace.program_mask & bit_of(info->si_signo)) != 0;
  if (was_let_in) send_again(*info);
  return is_step || is_timer || was_let_in;
}

}  // namespace

void trace_if_due(ThreadState& thread, const Session& session, store::Account account, std::uint64_t weight,
                  ucontext_t& context) noexcept {
  TraceLedger& trace = thread.trace;
  const std::uint64_t interval = session.plan().interval(Event::trace);
  if (trace.due_at == 0) {
    // On average, this head start makes up for the time after the thread's last sample.
    trace.untraced = thread.next_random() % interval;
    trace.due_at = interval;
  }
  trace.untraced += weight;
  if (trace.untraced < trace.due_at) return;
  trace.due_at = interval / 2 + thread.next_random() % interval;

  store::TraceRecord& record = trace.record;
  record.weight = std::exchange(trace.untraced, 0);
  if (session.store.paused()) return;
  record.account = account;
  record.account.event = Event::trace;
  record.time = monotonic_now();
  record.cpu = current_cpu();
  record.part = static_cast<std::uint16_t>(session.store.part());
  record.cpu_time = record.stretches = 0;
  ++running_traces;  // First, so that a thread which takes SIGTRAP away either sees this or is seen to have.
  const auto loss = begin_trace(thread, session, context);
  if (!loss) return;
  --running_traces;
  record.stretches = 0;
  session.store.traces().push(record);
  session.store.count_loss(Event::trace, *loss);
}

bool follow_trace(ThreadState& thread, siginfo_t& info, ucontext_t& context) noexcept {
  bool is_dealt_with = false;
  auto take = [&] { is_dealt_with = take_in_trace(thread, &info, context); };
  if (thread.tid == own_tid()) run_on_agent_stack(thread, take);
  return is_dealt_with;
}

void end_any_trace(ucontext_t& context) noexcept {
  ThreadState* thread = is_stepping(context) && is_glibc_thread(own_tid()) ? this_thread : nullptr;
  if (thread == nullptr || !thread->trace.is_running) return;
  auto end = [&] { take_in_trace(*thread, nullptr, context); };
  run_on_agent_stack(*thread, end);
}

}  // namespace stacktap::agent

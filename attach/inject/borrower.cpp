#include "attach/inject/borrower.h"

#include "attach/inject/loader_lock.h"
#include "attach/inject/native/trampoline_layout.h"
#include "record/remote/program_watch.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"

namespace stacktap {
namespace {

/// After this long without a good chance, one that is only harmless will do.
constexpr std::uint64_t kTimeToHoldOut = 25 * kMillisecond;

Activity activity_of(const ThreadRegisters& registers) {
  if (!was_interrupted(registers)) return Activity::running;
  return waits_for_lock(*call_of(registers)) ? Activity::waiting_for_lock : Activity::waiting;
}

/// A signal handler's return makes the kernel forget how to resume a timed sleep. So a thread must be back in its
/// call, or well past it, before it gets a timer.
void await_sleep(pid_t tid) {
  constexpr std::uint64_t kWellPast = 200'000;
  const auto cpu = [tid] { return proc::schedule_of(tid).value_or(proc::Schedule{}).cpu; };
  const std::uint64_t start = now();
  // The first reading may lag behind a running thread, so the count starts at the second.
  const std::uint64_t first = cpu();
  std::uint64_t second = first;
  while (proc::Status(tid).state() == 'R' && now() - start < kSecond) {
    if (second == first) second = cpu();
    if (cpu() - second > kWellPast) return;
    sleep_for(50'000 + (now() - start) / 16);
  }
}

}  // namespace

Borrower::Borrower(RemoteProcess& process, Errand errand)
    : process_(process), trampoline_(process), safe_points_(process, errand), walker_(process, RuleSources::cfi) {}

pid_t Borrower::choose(const std::vector<pid_t>& threads, bool impatient) {
  // A thread that sleeps where a stop changes nothing costs the program nothing. A running one loses a moment.
  constexpr int kRunning = 1;
  constexpr int kRestartsTimer = 6;
  constexpr int kShortCount = 12;
  constexpr std::size_t kMostLookedAt = 32;
  pid_t best = 0;
  int least_cost = std::numeric_limits<int>::max();
  for (std::size_t i = 0; i < threads.size() && least_cost > 0 && (best == 0 || i < kMostLookedAt); ++i) {
    const pid_t tid = threads[i];
    const char state = proc::Status(tid).state();
    if ((state != 'R' && state != 'S') || proc::name_of(tid) == protocol::kServiceThreadName) continue;
    int cost = kRunning;
    if (const auto call = proc::blocked_at(tid)) {
      const StopEffect effect = effect_of_stop(tid, *call);
      if (effect == StopEffect::unknown || (effect == StopEffect::short_count && !impatient)) {
        obstacle_ = fmt::format("in system call {}, which a stop would cut short", call->number);
        continue;
      }
      cost = effect == StopEffect::none ? 0 : effect == StopEffect::restarts_timer ? kRestartsTimer : kShortCount;
    }
    cost += failures_[tid];
    if (cost < least_cost) std::tie(best, least_cost) = std::pair(tid, cost);
  }
  return best;
}

void Borrower::find_thread(const std::function<std::vector<pid_t>()>& candidates, std::uint64_t patience,
                           const std::function<bool(Tracee&, bool)>& use) {
  constexpr std::uint64_t kShortestPause = 50'000;
  const std::uint64_t start = now();
  failures_.clear();
  obstacle_ = "stopped, or waiting for a disk";
  for (std::uint64_t attempt = 0;; ++attempt) {
    const std::uint64_t spent = now() - start;
    const bool impatient = spent >= std::min(kTimeToHoldOut, patience / 2);
    if (const pid_t tid = choose(candidates(), impatient)) {
      const Deadline deadline;
      Tracee thread(tid, trampoline_);
      if (thread.stop() == Tracee::Stop::interrupted && !is_address_space_gone(process_.memory_file()) &&
          use(thread, impatient)) {
        return say_verbosely(fmt::format("borrowed thread {} at try {}", tid, attempt + 1));
      }
      if (!thread.seized()) obstacle_ = "traced by another process, or out of reach of ptrace";
      ++failures_[tid];
    }
    if (is_address_space_gone(process_.memory_file())) fail("it has ended, or called exec");
    if (spent > patience)
      fail("no thread came to a safe point in {:.1f} s: they stay {}", seconds_of(patience), obstacle_);
    // Longer as time goes on, so that the stops never add up to much, and uneven, so that they match no loop.
    sleep_for(kShortestPause + std::min(spent / 32, 2 * kMillisecond) + attempt * 7919 % kShortestPause);
  }
}

bool Borrower::has_stack_room(Address sp) {
  // Since glibc 2.42 a guard page is part of its stack's mapping, and only reading it shows it. Reading also makes the
  // first thread's stack grow. It ignores a mapping's protection, so that is checked too.
  const Address lowest = sp - STACK_USE;
  char byte = 0;
  if (!process_.read(lowest, writable_bytes_of(byte))) return false;
  const auto is_writable = [&](Address address) {
    const proc::Mapping* stack = proc::mapping_at(process_.mappings(), address);
    return stack != nullptr && stack->writable;
  };
  if (!is_writable(sp) || !is_writable(lowest)) process_.reload_mappings();
  return is_writable(sp) && is_writable(lowest);
}

/// `undo` is for a thread that was diverted where it stood. If a signal comes before its first instruction, the
/// handler must interrupt the program's call and not the trampoline, so the thread is put back.
bool Borrower::run_to_work_area(Tracee& thread, const std::optional<ThreadRegisters>& undo) {
  constexpr int kMostStops = 10'000;
  // Stops make a handler slower, and one that a fast timer drives may then leave the program no time to get here.
  constexpr int kMostSignals = 20;
  for (int stops = 0, signals = 0; stops < kMostStops && signals < kMostSignals; ++stops) {
    thread.run_to_next_stop();
    signals += thread.stop() == Tracee::Stop::signal ? 1 : 0;
    const Address pc = unwind_registers(thread.registers()).pc();
    if (thread.stop() == Tracee::Stop::ended) return false;
    if (thread.stop() == Tracee::Stop::system_call && pc == trampoline_.mapped()) {
      thread.run_to_next_stop();  // From the call's entry to its exit.
      return thread.stop() == Tracee::Stop::system_call;
    }
    const bool is_unmoved = undo && pc == trampoline_.entry() && thread.stop() != Tracee::Stop::system_call;
    if (is_unmoved) thread.set_registers(*undo);
    if (is_unmoved || thread.stop() == Tracee::Stop::job_control) return false;
  }
  return false;
}

std::optional<Address> Borrower::borrow(Tracee& thread, const Compose& compose, bool impatient) {
  const ThreadRegisters original = thread.registers();
  const unwind::Registers at_stop = unwind_registers(original);
  const Verdict verdict =
      safe_points_.judge(walker_.walk(trampoline_.program_registers(original)), activity_of(original));
  obstacle_ = verdict.reason;
  const bool here =
      verdict.safety == Verdict::Safety::safe || (verdict.safety == Verdict::Safety::tolerable && impatient);
  if (trampoline_.is_running(original) || trampoline_.must_reach_its_call(original)) return std::nullopt;
  if (const char* hindrance = hindrance_in(original)) {
    obstacle_ = hindrance;
    return std::nullopt;
  }
  if (!has_stack_room(at_stop.sp())) {
    obstacle_ = "at the very end of their stacks";
    return std::nullopt;
  }

  Trampoline::Diversion diversion;
  if (here && !thread.in_restartable_sequence(process_)) {
    diversion = trampoline_.divert(original);
    thread.set_registers(diversion.registers);
  } else if (here || verdict.way_out == 0 || was_interrupted(original) || !trampoline_.divert_return(verdict.way_out)) {
    return std::nullopt;
  }
  if (!run_to_work_area(thread, here ? std::optional(original) : std::nullopt)) return std::nullopt;

  const unwind::Registers at_area = unwind_registers(thread.registers());
  const auto area = result_of(thread.registers());
  if (area < 0) fail("it cannot map a megabyte of memory: {}", error_text(static_cast<int>(-area)));
  Script script(static_cast<Address>(area));
  injection::Call& call = script.header.call;
  call.may_register = !here || !verdict.in_signal_handler;
  call.mask = reinterpret_cast<std::uint64_t*>(at_area.fp() + SAVED_MASK);
  if (diversion.reissues_call) {
    call.interrupted = {reinterpret_cast<std::int64_t*>(at_area.fp() + SAVED_RESULT),
                        reinterpret_cast<std::uint64_t*>(at_area.fp() + SAVED_RESUME), diversion.after_call,
                        diversion.obeys_restart_flag};
  }
  compose(script);
  script.write(process_);
  return area;
}

std::optional<AreaHeader> Borrower::await(Address area, pid_t tid) {
  const Address steps = Script(area).header.steps;
  for (const std::uint64_t start = now(); now() - start < Deadline::kSeconds * kSecond;) {
    AreaHeader header;
    if (!process_.read(area, writable_bytes_of(header)) || header.steps != steps) return std::nullopt;
    if (header.state == AREA_DONE) return header;
    if (now() - start > kTimeToHoldOut) make_way(process_, trampoline_, tid);
    sleep_for(100'000 + (now() - start) / 16);
  }
  fail("the borrowed thread is still waiting for the dynamic loader, and will go on when that is free. Try again");
}

/// Much of a first walk is reading unwind tables, and faults in this new process. Neither need hold a thread up.
void Borrower::warm_up(const Compose& compose) {
  std::vector<Address> likely{process_.auxiliary_value(AT_ENTRY),
                              process_.auxiliary_value(AT_SYSINFO_EHDR) + kPageSize / 2};
  for (const char* name : {"__libc_start_main", "pthread_create", "clock_nanosleep"})
    likely.push_back(process_.required_libc().address_of(name));
  for (const Address pc : likely) {
    const RemoteStack stack = walker_.walk(unwind::Registers::of_frame(pc, 0, 0));
    static_cast<void>(safe_points_.judge(stack, Activity::running));
  }
  Script rehearsal(0);
  compose(rehearsal);
  trampoline_.install();
}

std::optional<AreaHeader> Borrower::run(const Compose& compose, pid_t only_thread, std::uint64_t patience) {
  std::optional<Address> area;
  pid_t borrowed = 0;
  bool was_asleep = false;
  if (only_thread == 0) warm_up(compose);
  find_thread([&] { return only_thread != 0 ? std::vector{only_thread} : proc::threads_of(process_.pid()); }, patience,
              [&](Tracee& thread, bool impatient) {
                borrowed = thread.tid();
                was_asleep = was_interrupted(thread.registers());
                return (area = borrow(thread, compose, impatient)).has_value();
              });
  const auto failed = await(*area, borrowed);
  if (was_asleep) await_sleep(borrowed);
  return failed;
}

void Borrower::inspect(const std::vector<pid_t>& threads, const std::function<void(const Tracee&)>& look) {
  find_thread([&] { return threads; }, kSecond,
              [&](const Tracee& thread, bool /*impatient*/) { return look(thread), true; });
}

}  // namespace stacktap

#include "record/sources/perf_sampler.h"

#include <sys/ioctl.h>

#include <cmath>

#include "core/store/exec_lock.h"
#include "record/system/clock.h"
#include "record/system/clock_periods.h"
#include "record/system/errors.h"
#include "record/system/perf_events.h"

namespace stacktap {

bool is_in_step_with_tick(std::uint64_t ticks, std::uint64_t cpu, std::uint64_t tick) {
  const double expected = static_cast<double>(cpu) / static_cast<double>(tick);
  const double miss = std::abs(static_cast<double>(ticks) - expected);
  return miss > 3 * std::sqrt(expected) + 2 && miss > 0.1 * expected;
}

PerfSampler::PerfSampler(Targets& targets)
    : store_(targets.store),
      processes_(targets.processes),
      stacks_(targets.stacks),
      // A perf clock would run on in a trace, and charge its time to the program.
      interval_(targets.plan().records(Event::trace) ? 0 : targets.plan().interval(Event::cpu)),
      above_tick_rate_(interval_ != 0 && interval_ < store_.settings().tick) {}

void PerfSampler::choose_clock(Watched& thread, const store::ThreadSlot& slot, std::uint64_t time) const {
  constexpr double kMostSleepsPerSecond = 300;
  const std::uint64_t elapsed = time - std::exchange(thread.checked_at, time);
  const std::uint64_t longest = std::max<std::uint64_t>(100, threads_.size()) * 5 * kMillisecond;
  thread.next_check = time + (thread.first ? std::min(2 * elapsed, longest) : 20 * kMillisecond);
  const auto schedule = proc::schedule_of(thread.tid);
  if (!schedule || (thread.first && schedule->cpu == thread.cpu)) return;
  thread.cpu = schedule->cpu;
  // Being preempted says nothing of a thread, and whether its numbers are true must not depend on its neighbours.
  const std::uint64_t sleeps_before =
      std::exchange(thread.sleeps, proc::Status(thread.tid).number("voluntary_ctxt_switches"));
  if (!thread.first) {
    thread.first = schedule;
    thread.first_ticks = slot.ticks;
  } else {
    thread.in_step = is_in_step_with_tick(slot.ticks - thread.first_ticks, schedule->cpu - thread.first->cpu,
                                          store_.settings().tick);
    thread.wanted = thread.in_step ||
                    static_cast<double>(thread.sleeps - sleeps_before) < kMostSleepsPerSecond * seconds_of(elapsed);
  }
}

bool PerfSampler::open(Watched& thread, store::ThreadSlot& slot, std::size_t source, int signal) {
  const Plan& plan = store_.settings().plan;
  const store::ExecHeldBack held(store_.processes()[thread.owner >> 32U]);
  if (!held) return false;
  Fd event = source >= store::kClockSource
                 ? open_perf_event(kCpuClock, thread.tid, interval_)
                 : open_perf_event(info_of(plan.asked[source]).counter, thread.tid, plan.interval(plan.asked[source]));
  const f_owner_ex owner{F_OWNER_TID, thread.tid};
  if (!event || fcntl(event.get(), F_SETOWN_EX, &owner) != 0 || fcntl(event.get(), F_SETSIG, signal) != 0 ||
      fcntl(event.get(), F_SETFL, O_ASYNC) != 0) {
    thread.failed[source] = true;
    if (errno != ESRCH) error_ = errno;
    return false;
  }
  for (auto& fd : slot.perf_fds) fd = fd == event.get() ? 0 : fd.load();
  slot.perf_fds[source] = event.get();
  // Announce, then look again: a thread that gives the signal up either sees this and waits, or is seen to have.
  slot.perf_signal = thread.signal = signal;
  if (slot.signal != signal || slot.owner != thread.owner) return false;
  if (source < store::kClockSource) ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
  thread.events[source] = std::move(event);
  return true;
}

void PerfSampler::adjust(Watched& thread, store::ThreadSlot& slot, int signal) {
  const auto events = store_.settings().plan.events();
  const auto is_wanted = [&](std::size_t source) {
    if (source == store::kClockSource) return thread.wanted;
    if (source > store::kClockSource) return thread.wanted && interval_ >= kShortestIntervalForTwoClocks;
    return source < events.size() && info_of(events[source]).is_counter() && !info_of(events[source]).counter.in_kernel;
  };
  for (std::size_t source = 0; source < store::kPerfSources; ++source) {
    if (!thread.events[source] || (signal == thread.signal && is_wanted(source))) continue;
    ioctl(thread.events[source].get(), PERF_EVENT_IOC_DISABLE, 0);
    thread.events[source] = {};
    if (source == store::kClockSource) thread.clocks.forget(slot);
  }
  if (thread.signal != 0 && signal != thread.signal) slot.perf_signal = thread.signal = 0;
  for (std::size_t source = 0; source < store::kPerfSources && signal != 0; ++source) {
    if (thread.events[source] || thread.failed[source] || !is_wanted(source)) continue;
    if (source > store::kClockSource && !thread.events[store::kClockSource]) break;
    if (open(thread, slot, source, signal) && source == store::kClockSource) was_used_ = true;
  }
}

bool PerfSampler::begin_watching(std::uint32_t slot, std::uint64_t owner) {
  const auto process = static_cast<store::Id>(owner >> 32U);
  std::optional<store::ExecHeldBack> held;
  if (store_.settings().plan.has_counters() && !held.emplace(store_.processes()[process])) return false;
  Watched& thread = threads_[slot];
  thread.owner = owner;
  thread.tid = processes_.find_thread(process, static_cast<pid_t>(thread.owner));
  thread.wanted = above_tick_rate_;
  if (thread.tid == 0) return true;
  if (!processes_.may_inspect(thread.tid)) {
    thread.failed.fill(true);
    if (!proc::Status(thread.tid).ended()) error_ = EACCES;
    return true;
  }
  for (const Event event : store_.settings().plan.events()) {
    try {
      if (!info_of(event).counter.in_kernel) continue;
      thread.kernel_counters.emplace_back(std::piecewise_construct, std::tuple(event),
                                          std::forward_as_tuple(store_, stacks_, event, process, thread.tid));
    } catch (const std::system_error& error) {
      if (error.code().value() != ESRCH) error_ = error.code().value();
    }
  }
  return true;
}

void PerfSampler::end_watching(Watched& thread, store::ThreadSlot& slot) {
  adjust(thread, slot, 0);
  for (auto& [event, counter] : thread.kernel_counters) {
    counter.drain();
    unsampled_[index_of(event)] += counter.unsampled();
  }
}

void PerfSampler::update() {
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    store::ThreadSlot& slot = store_.slots()[entry->first];
    const bool has_left = slot.owner != entry->second.owner;
    if (has_left) end_watching(entry->second, slot);
    entry = has_left ? threads_.erase(entry) : std::next(entry);
  }

  constexpr int kMostChecks = 32;  // With thousands of threads, each is looked at less often.
  int checks = 0;
  const std::uint64_t time = now();
  store_.header().used_slots.for_each([&](std::uint32_t index) {
    store::ThreadSlot& slot = store_.slots()[index];
    std::uint64_t owner = slot.owner;
    const auto process_id = static_cast<store::Id>(owner >> 32U);
    const TrackedProcess* process = processes_.find(process_id);
    if (owner == 0 || process == nullptr || process->inner_pid == 0) return;
    if (process->ended_at != 0 && slot.owner.compare_exchange_strong(owner, 0)) {
      slot.write_sections = 0;
      slot.waiting_since = 0;
      store_.header().used_slots.release(index);
    }
    if (!process->handle) return;

    const bool is_new = !threads_.contains(index);
    if (is_new && !begin_watching(index, owner)) return;
    Watched& thread = threads_[index];
    if (thread.tid == 0) return;
    for (auto& [event, counter] : thread.kernel_counters) counter.drain();
    const bool is_due = interval_ != 0 && !above_tick_rate_ && !thread.in_step && time >= thread.next_check &&
                        process->last_ran > thread.checked_at;
    if (is_due && checks++ < kMostChecks) choose_clock(thread, slot, time);
    lacked_clock_ = lacked_clock_ || (thread.in_step && thread.failed[store::kClockSource]);

    // Real-time signals queue, and a full queue would turn one into a fatal SIGIO.
    const int taken = slot.signal;
    const bool is_usable = taken == kSpareSignal || (taken == store_.settings().plan.signal && taken < SIGRTMIN);
    adjust(thread, slot, is_usable ? taken : 0);
    if (thread.events[store::kClockSource]) {
      thread.clocks.update({std::span(thread.events).last<2>(), slot, interval_, store_.settings().tick, random_},
                           time);
    }
    if (is_new) slot.seen_owner = owner;
  });
}

// A new thread has no perf event until the recorder has seen it, so what relies on them needs a quick recorder.
std::uint64_t PerfSampler::sample() {
  if (store_.settings().plan.has_counters()) return now() + kMillisecond;
  return above_tick_rate_ ? now() + 5 * kMillisecond : kNever;
}

void PerfSampler::fill(SnapshotBuilder& part) {
  const std::string timers = was_used_ ? "CPU timers and perf events" : "CPU timers";
  for (report::Event& event : part.run().events) {
    const auto kind = find_event(event.name);
    if (kind == Event::cpu || kind == Event::trace) event.source = timers;
    if (kind == Event::wall) event.source = timers + "; sleeping threads read from outside";
    if (!kind || !info_of(*kind).is_counter()) continue;
    event.source = "perf events";
    part.add_unsampled_count(*kind, 0, unsampled_[index_of(*kind)]);
  }
  if (error_ == 0) return;
  std::vector<std::string>& notes = part.run().notes;
  if (store_.settings().plan.has_counters()) {
    notes.push_back(fmt::format("Some threads got no perf event ({}), so they are not counted. See `stacktap doctor`.",
                                error_text(error_)));
  }
  if (!above_tick_rate_ && !lacked_clock_) return;
  const auto obstacle = obstacle_to_agent_counter(kCpuClock);
  if (above_tick_rate_) {
    notes.push_back(fmt::format("{} fell back to the kernel's tick of {} Hz: {}.",
                                was_used_ ? "Some threads" : "Sampling", kSecond / store_.settings().tick,
                                obstacle.value_or(fmt::format("a perf event was refused ({})", error_text(error_)))));
  } else if (obstacle) {
    notes.push_back(fmt::format(
        "The kernel's ticks did not match a thread's CPU time, as when its work is in step with them, so shares may be "
        "off by more than the stated error. Perf events would sample between the ticks, but {}.",
        *obstacle));
  }
}

void PerfSampler::stop(std::uint64_t /*time*/) {
  for (auto& [index, thread] : threads_) end_watching(thread, store_.slots()[index]);
  threads_.clear();
}

}  // namespace stacktap

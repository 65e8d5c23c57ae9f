#include "attach/record/perf_sampler.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cmath>

#include "attach/system/clock.h"

namespace stacktap {
namespace {

/// User code only: a signal from an interrupt in the kernel would end a sleep early.
Fd open_clock_event(pid_t tid, std::uint64_t period) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = period;
  attributes.disabled = attributes.exclude_kernel = attributes.exclude_hv = attributes.remove_on_exec = 1;
  return Fd(syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

/// The last descriptors are kept for modules, sockets and the report.
bool leaves_descriptors(const Fd& latest) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<rlim_t>(latest.get()) < limit.rlim_cur - limit.rlim_cur / 4;
}

}  // namespace

int perf_event_error() { return open_clock_event(0, kMillisecond) ? 0 : errno; }

bool is_in_step_with_tick(std::uint64_t ticks, std::uint64_t cpu, std::uint64_t tick) {
  const double expected = static_cast<double>(cpu) / static_cast<double>(tick);
  const double miss = std::abs(static_cast<double>(ticks) - expected);
  return miss > 3 * std::sqrt(expected) + 2 && miss > 0.1 * expected;
}

PerfSampler::PerfSampler(const store::Store& store, TrackedProcesses& processes)
    : store_(store),
      processes_(processes),
      // A little off the round number, so that the samples drift through any period of the program's.
      period_(store.settings().plan.interval(Event::cpu) / 1000 * 987),
      above_tick_rate_(store.settings().plan.interval(Event::cpu) < store.settings().tick) {}

void PerfSampler::judge(Watched& thread, const store::ThreadSlot& slot, std::uint64_t time) const {
  constexpr double kMostSwitchesPerSecond = 300;
  const std::uint64_t elapsed = time - std::exchange(thread.checked_at, time);
  thread.next_check = time + (thread.first ? std::min(2 * elapsed, 500 * kMillisecond) : 20 * kMillisecond);
  const auto schedule = proc::schedule_of(thread.tid);
  if (!schedule) return;
  const proc::Schedule before = std::exchange(thread.latest, *schedule);
  if (!thread.first) {
    thread.first = schedule;
    thread.first_ticks = slot.ticks;
  } else if (schedule->cpu != before.cpu) {
    thread.in_step = is_in_step_with_tick(slot.ticks - thread.first_ticks, schedule->cpu - thread.first->cpu,
                                          store_.settings().tick);
    thread.wanted = thread.in_step ||
                    static_cast<double>(schedule->turns - before.turns) < kMostSwitchesPerSecond * seconds_of(elapsed);
  }
}

void PerfSampler::open(Watched& thread, store::ThreadSlot& slot, int signal) {
  Fd event = open_clock_event(thread.tid, period_);
  const f_owner_ex owner{F_OWNER_TID, thread.tid};
  if (event && !leaves_descriptors(event)) {
    event = {};
    errno = EMFILE;
  }
  if (!event || fcntl(event.get(), F_SETOWN_EX, &owner) != 0 || fcntl(event.get(), F_SETSIG, signal) != 0 ||
      fcntl(event.get(), F_SETFL, O_ASYNC) != 0) {
    thread.failed = true;
    if (errno != ESRCH) error_ = errno;
    return;
  }
  // Announce, then look again: a thread that gives the signal up either sees this and waits, or is seen to have.
  slot.perf_fd = event.get();
  slot.perf_signal = thread.signal = signal;
  thread.event = std::move(event);
  if (slot.signal != signal || slot.owner != thread.owner) return close(thread, slot);
  slot.perf_period = period_;
  ioctl(thread.event.get(), PERF_EVENT_IOC_ENABLE, 0);
  was_used_ = true;
}

void PerfSampler::close(Watched& thread, store::ThreadSlot& slot) {
  if (!thread.event) return;
  ioctl(thread.event.get(), PERF_EVENT_IOC_DISABLE, 0);
  thread.event = {};
  slot.perf_period = 0;
  slot.perf_signal = thread.signal = 0;
}

void PerfSampler::update() {
  if (period_ == 0) return;
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    store::ThreadSlot& slot = store_.slots()[entry->first];
    const bool has_left = slot.owner != entry->second.owner;
    if (has_left) close(entry->second, slot);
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
    if (!process->handle) {  // It ended without giving its slots back.
      if (process->pid != 0 && slot.owner.compare_exchange_strong(owner, 0)) store_.header().used_slots.release(index);
      return;
    }

    auto [entry, is_new] = threads_.try_emplace(index);
    Watched& thread = entry->second;
    if (is_new) {
      thread = {.owner = owner,
                .tid = processes_.find_thread(process_id, static_cast<pid_t>(owner)),
                .wanted = above_tick_rate_};
    }
    if (thread.tid == 0 || thread.failed) return;
    const bool is_due =
        !above_tick_rate_ && !thread.in_step && time >= thread.next_check && process->last_ran > thread.checked_at;
    if (is_due && checks++ < kMostChecks) judge(thread, slot, time);

    // Real-time signals queue, and a full queue would turn one into a fatal SIGIO.
    const int taken = slot.signal;
    const int signal =
        thread.wanted && (taken == kSpareSignal || (taken == store_.settings().plan.signal && taken < SIGRTMIN)) ? taken
                                                                                                                 : 0;
    if (signal == thread.signal) return;
    close(thread, slot);
    if (signal != 0) open(thread, slot, signal);
  });
}

void PerfSampler::stop() {
  for (auto& [index, thread] : threads_) close(thread, store_.slots()[index]);
  threads_.clear();
  period_ = 0;
}

}  // namespace stacktap

#include "record/sources/spans/breakpoints.h"

#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "core/arch/native/perf_registers.h"
#include "core/arch/native/platform.h"
#include "core/store/exec_lock.h"
#include "record/sources/outside/perf_records.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/kernel.h"
#include "record/system/perf_events.h"

namespace stacktap {
namespace {

perf_event_attr breakpoint_at(std::uint64_t address, std::uint32_t stack_size) {
  perf_event_attr attributes = perf::attributes_for({PERF_TYPE_BREAKPOINT}, 1, stack_size, false);
  attributes.exclude_kernel = attributes.exclude_callchain_user = 1;
  attributes.bp_type = HW_BREAKPOINT_X;
  attributes.bp_addr = address;
  attributes.bp_len = sizeof(long);
  return attributes;
}

perf_event_attr switch_announcer() {
  perf_event_attr attributes = perf::attributes_for({PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY}, 0, 0, false);
  attributes.exclude_kernel = attributes.context_switch = attributes.task = 1;
  return attributes;
}

[[gnu::noinline]] void probed_function() { asm volatile("nop"); }

}  // namespace

std::uint64_t measure_hit_cost() {
  constexpr std::uint64_t kRounds = 4;
  constexpr std::uint64_t kHitsPerRound = 16;
  constexpr std::uint64_t kCostOfRecord = 500;  // The probe has no ring to write to.
  if (!kRunsX86Code) fail("stacktap has none on " STACKTAP_ARCHITECTURE);
  void (*const volatile probed)() = probed_function;
  perf_event_attr attributes = breakpoint_at(reinterpret_cast<std::uint64_t>(probed), kStackShownAtEntry);
  attributes.remove_on_exec = 1;
  const Fd event = open_perf_event(attributes, 0, -1);
  if (!event) {
    const int error = errno;
    if (kernel_is_before(kKernelForExecRemoval)) fail("they need Linux {} or later", kKernelForExecRemoval);
    fail("{}", obstacle_to_counter(kCpuClock).value_or("there are no hardware breakpoints: " + error_text(error)));
  }
  std::uint64_t quickest = UINT64_MAX;
  for (std::uint64_t round = 0; round < kRounds; ++round) {
    const std::uint64_t start = now();
    for (std::uint64_t hit = 0; hit < kHitsPerRound; ++hit) probed();
    quickest = std::min(quickest, now() - start);
  }
  std::uint64_t hits = 0;
  if (read(event.get(), &hits, sizeof hits) != sizeof hits || hits < kRounds * kHitsPerRound)
    fail("this machine's hardware breakpoints do not fire");
  return quickest / kHitsPerRound + kCostOfRecord;
}

Breakpoints::Breakpoints(const Targets& targets, const CpuRings& rings, WatchedCode code)
    : targets_(targets), rings_(rings), code_(std::move(code)) {
  for (const auto& [address, kind] : code_.points) points_.emplace(address, Point{kind});
}

int Breakpoints::open(perf_event_attr attributes, pid_t tid, std::vector<CpuRings::Opened>& events) {
  attributes.inherit = attributes.remove_on_exec = 1;
  attributes.inherit_thread = targets_.plan().follows_children ? 0 : 1;
  attributes.disabled = enabled_ ? 0 : 1;
  const std::size_t before = events.size();
  const int error = rings_.open(attributes, tid, events);
  for (const CpuRings::Opened& event : std::span(events).subspan(before)) ids_.insert(event.id);
  return error;
}

int Breakpoints::open(std::uint64_t address, Point& point, pid_t tid) {
  return open(breakpoint_at(address, point.kind == Watchpoint::entry ? kStackShownAtEntry : sizeof address), tid,
              point.events);
}

// A thread that is started by one which has no events yet shows up in a later listing. It may as well have inherited
// them, and so have no breakpoint to spare.
template <class Open>
int Breakpoints::for_each_thread(pid_t pid, Open open) {
  constexpr int kListings = 3;
  const auto known = targets_.processes.living().find(pid);
  std::optional<store::ExecHeldBack> held;
  if (known != targets_.processes.living().end() && !held.emplace(targets_.store.processes()[known->second])) return 0;
  std::set<pid_t> listed;
  int error = 0;
  for (int listing = 0; listing < kListings; ++listing) {
    for (const pid_t tid : proc::threads_of(pid)) {
      if (!listed.insert(tid).second || proc::name_of(tid) == protocol::kServiceThreadName) continue;
      const int result = open(tid);
      if (result != 0 && result != ESRCH && (result != ENOSPC || listing == 0)) error = result;
    }
  }
  changed_at_ = now();
  return error;
}

// The entry comes last, so that no call is seen to begin whose end could be missed.
int Breakpoints::add_process(pid_t pid) {
  return for_each_thread(pid, [this, pid](pid_t tid) {
    processes_.insert(pid);
    int error = open(switch_announcer(), tid, switches_);
    for (const bool entries : {false, true}) {
      for (auto& [address, point] : points_) {
        if (error == 0 && (point.kind == Watchpoint::entry) == entries) error = open(address, point, tid);
      }
    }
    return error;
  });
}

bool Breakpoints::have_ended() const {
  if (!processes_.empty()) return false;
  std::vector<pollfd> files;
  files.reserve(switches_.size());
  for (const CpuRings::Opened& event : switches_) files.push_back({event.file.get()});
  return poll(files.data(), files.size(), 0) == std::ssize(files);
}

void Breakpoints::set_enabled(bool enabled) {
  if (std::exchange(enabled_, enabled) == enabled) return;
  const auto request = enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
  const auto apply = [&](const std::vector<CpuRings::Opened>& events) {
    for (const CpuRings::Opened& event : events) ioctl(event.file.get(), request, 0);
  };
  if (enabled) apply(switches_);
  for (const auto& [address, point] : points_) apply(point.events);
  if (!enabled) apply(switches_);
}

const Watchpoint* Breakpoints::point_at(std::uint64_t address) const {
  const auto point = points_.find(address);
  return point != points_.end() ? &point->second.kind : nullptr;
}

bool Breakpoints::note_call(std::uint64_t return_address, std::uint64_t time) {
  constexpr std::size_t kMostCallers = 1024;
  if (!code_.watches_callers) return true;
  if (calls_by_caller_.size() < kMostCallers || calls_by_caller_.contains(return_address))
    ++calls_by_caller_[return_address];
  const auto point = points_.find(return_address);
  has_unwatched_caller_ = has_unwatched_caller_ || point == points_.end();
  return point != points_.end() && point->second.kind == Watchpoint::return_address && point->second.since <= time;
}

bool Breakpoints::make_room(std::uint64_t calls) {
  if (points_.size() < kHardwareBreakpoints) return true;
  const auto calls_at = [this](const auto& entry) {
    return entry.second.kind == Watchpoint::return_address ? calls_by_caller_[entry.first] : UINT64_MAX;
  };
  const auto least = std::ranges::min_element(points_, {}, calls_at);
  if (calls_at(*least) >= calls) return false;
  for (const CpuRings::Opened& event : least->second.events) ids_.erase(event.id);
  points_.erase(least);
  return true;
}

// A thread that does not get it has untimed calls, which the report counts.
void Breakpoints::add_point(std::uint64_t address, Watchpoint kind) {
  Point& point = points_.emplace(address, Point{kind}).first->second;
  for (const pid_t pid : processes_) for_each_thread(pid, [&](pid_t tid) { return open(address, point, tid); });
  point.since = now();
}

void Breakpoints::add_guards(const WatchedCode& code) {
  for (const auto& [address, kind] : code.points) {
    const bool is_guard = kind == Watchpoint::catch_begins || kind == Watchpoint::long_jump;
    if (is_guard && !points_.contains(address) && make_room(UINT64_MAX)) add_point(address, kind);
  }
  code_ = code;
}

void Breakpoints::follow_callers() {
  if (!std::exchange(has_unwatched_caller_, false)) return;
  std::multimap<std::uint64_t, std::uint64_t, std::greater<>> busiest_first;
  for (const auto& [caller, calls] : calls_by_caller_) busiest_first.emplace(calls, caller);
  for (const auto& [calls, caller] : busiest_first) {
    if (points_.contains(caller)) continue;
    // It takes twice the calls, or two callers would take turns.
    if (!make_room((calls + 1) / 2)) return;
    add_point(caller, Watchpoint::return_address);
  }
}

}  // namespace stacktap

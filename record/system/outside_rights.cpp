#include "record/system/outside_rights.h"

#include <fstream>

#include "record/system/errors.h"
#include "record/system/kernel.h"
#include "record/system/perf_events.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

/// The first symbols may be per-CPU data, whose addresses start at 0 for everyone.
bool shows_kernel_addresses() {
  std::ifstream symbols("/proc/kallsyms");
  std::uint64_t address = 0;
  char kind = 0;
  for (std::string name; symbols >> std::hex >> address >> kind && std::getline(symbols, name);) {
    if (kind == 'T') return address != 0;
  }
  return false;
}

}  // namespace

bool may_sample_kernel() { return !obstacle_to_counter({kCpuClock.type, kCpuClock.config, true}); }

std::optional<std::string> obstacle_to_outside() {
  auto obstacle = obstacle_to_counter(kCpuClock);
  if (!obstacle || traceable() == Traceable::nobody) return obstacle;
  return fmt::format("{}. {} works with the right to ptrace alone, by stopping threads briefly", *obstacle,
                     traceable() == Traceable::anyone ? "--outside=stops" : "`stacktap run --outside=stops`");
}

std::optional<std::string> obstacle_to_kernel_frames() {
  if (!may_sample_kernel()) {
    const int paranoia = proc::setting("kernel/perf_event_paranoid").value_or(0);
    if (paranoia <= 1 || geteuid() == 0) return obstacle_to_counter({kCpuClock.type, kCpuClock.config, true});
    return fmt::format("sampling the kernel needs root, or kernel.perf_event_paranoid at 1 or less; it is {}",
                       paranoia);
  }
  if (shows_kernel_addresses()) return std::nullopt;
  return fmt::format(
      "/proc/kallsyms hides the kernel's addresses. Showing them needs root with the capability CAP_SYSLOG, and "
      "kernel.kptr_restrict at 1 or less; it is {}",
      proc::setting("kernel/kptr_restrict").value_or(0));
}

std::optional<std::string> events_that_need_agent(const Plan& plan) {
  if (plan.records(Event::trace))
    return "trace cannot be sampled from outside, since a helper that died would leave the thread stepping. Use -e cpu";
  if (!plan.records(Event::alloc)) return std::nullopt;
  return "alloc cannot be sampled from outside, since only the agent's hooks see it. With perf events, -e page-faults "
         "shows where memory is first used";
}

void check_outside(const Plan& plan) {
  if (plan.outside == Outside::where_needed) return;
  if (const auto missing = events_that_need_agent(plan))
    wrong_call("{}{}", plan.has_kernel_frames ? "--kernel samples from outside, and " : "", *missing);
  if (plan.outside == Outside::by_stops) {
    if (plan.has_kernel_frames) wrong_call("--kernel needs perf events. Leave out =stops");
    if (plan.has_counters()) wrong_call("a counter needs perf events. Leave out =stops, or use -e cpu or -e wall");
    return;
  }
  if (const auto obstacle = plan.has_kernel_frames ? obstacle_to_kernel_frames() : std::nullopt)
    fail("cannot add the kernel's frames: {}", *obstacle);
  check_counters(plan);  // Stops would be no way out for them.
  if (const auto obstacle = obstacle_to_outside()) fail("cannot sample from outside: {}", *obstacle);
}

}  // namespace stacktap

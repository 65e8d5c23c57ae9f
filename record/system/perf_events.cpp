#include "record/system/perf_events.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include "core/arch/native/perf_registers.h"
#include "record/system/errors.h"
#include "record/system/kernel.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

constexpr std::uint64_t kAnyPeriod = 1'000'000;

perf_event_attr attributes_of_counter(const Counter& counter, std::uint64_t period) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = counter.type;
  attributes.config = counter.config;
  attributes.sample_period = period;
  attributes.disabled = attributes.exclude_hv = 1;
  attributes.exclude_kernel = counter.in_kernel ? 0 : 1;
  if (counter.in_kernel) {
    attributes.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = kPerfFrameMask;
    attributes.sample_stack_user = kStackCopySize;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
  }
  return attributes;
}

}  // namespace

Fd open_perf_event(const Counter& counter, pid_t tid, std::uint64_t period) {
  perf_event_attr attributes = attributes_of_counter(counter, period);
  attributes.remove_on_exec = 1;
  return open_perf_event(attributes, tid, -1);
}

Fd open_perf_event(const perf_event_attr& attributes, pid_t tid, int cpu) {
  Fd event(syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC));
  // The last descriptors are kept for modules, sockets and the report.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (!event || static_cast<rlim_t>(event.get()) < limit.rlim_cur - limit.rlim_cur / 4) return event;
  event = {};
  errno = EMFILE;
  return event;
}

std::optional<std::string> obstacle_to_counter(const Counter& counter) {
  if (open_perf_event(attributes_of_counter(counter, kAnyPeriod), 0, -1)) return std::nullopt;
  const int error = errno;
  if (error == ENOENT || error == EOPNOTSUPP || error == ENODEV) {
    return "this machine has no such hardware counter, as most virtual ones have not. Use -e cpu";
  }
  const int paranoia = proc::setting("kernel/perf_event_paranoid").value_or(0);
  const int most = counter.in_kernel ? 1 : 2;
  if (paranoia <= most || geteuid() == 0) {
    return fmt::format("perf events are not allowed ({}), perhaps by a container's seccomp filter", error_text(error));
  }
  // The kernel refuses before it looks for the counter.
  if (counter.type == PERF_TYPE_HARDWARE) {
    return fmt::format(
        "it needs a hardware counter, which this machine may lack, and root or kernel.perf_event_paranoid at 2 or "
        "less; it is {}",
        paranoia);
  }
  return fmt::format("{} needs root, or kernel.perf_event_paranoid at {} or less; it is {}{}",
                     counter.in_kernel ? "it happens in the kernel, so it" : "a perf event", most, paranoia,
                     counter.in_kernel ? ". -e wall shows where threads wait" : "");
}

std::optional<std::string> obstacle_to_agent_counter(const Counter& counter) {
  if (open_perf_event(counter, 0, kAnyPeriod)) return std::nullopt;
  auto obstacle = obstacle_to_counter(counter);
  if (obstacle && !kernel_is_before(kKernelForExecRemoval)) return obstacle;
  return fmt::format("before Linux {}, perf events work only with --outside{}", kKernelForExecRemoval,
                     obstacle ? ", and " + *obstacle : "");
}

void check_counters(const Plan& plan) {
  const auto find_obstacle = plan.outside == Outside::where_needed ? obstacle_to_agent_counter : obstacle_to_counter;
  for (const Event event : plan.events()) {
    const auto obstacle = info_of(event).is_counter() ? find_obstacle(info_of(event).counter) : std::nullopt;
    if (obstacle) fail("cannot sample {}: {}. `stacktap list` shows what works here", info_of(event).name, *obstacle);
  }
}

}  // namespace stacktap

// Opens perf events. Only the recorder does; a target never calls `perf_event_open`.
#pragma once

#include <optional>
#include <string>

#include "core/options/plan.h"
#include "record/system/fd.h"

namespace stacktap {

inline constexpr Counter kCpuClock{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK};

/// How much of a thread's stack the kernel copies with each sample of a counter that is `in_kernel`.
inline constexpr std::uint32_t kStackCopySize = 16 * 1024;

/// Disabled; empty on failure, with errno set. An event that will send signals counts in user code only, since a signal
/// from the kernel would end a sleep early. One that is `in_kernel` samples the user registers and stack instead.
[[nodiscard]] Fd open_perf_event(const Counter& counter, pid_t tid, std::uint64_t period);

/// On one CPU, or on any for -1. Empty on failure, with errno set.
[[nodiscard]] Fd open_perf_event(const perf_event_attr& attributes, pid_t tid, int cpu);

/// It brought `remove_on_exec` and `inherit_thread`. Without the first, an event's signals and breakpoints would go on
/// into the next program.
inline constexpr const char* kKernelForExecRemoval = "5.13";

/// Why `counter` cannot be sampled from outside, with the way out; nullopt if it can.
[[nodiscard]] std::optional<std::string> obstacle_to_counter(const Counter& counter);
/// The same for a process that has the agent.
[[nodiscard]] std::optional<std::string> obstacle_to_agent_counter(const Counter& counter);

/// Throws if one of the plan's counters cannot be sampled here.
void check_counters(const Plan& plan);

}  // namespace stacktap

// What can be known about attaching to a process without touching it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace stacktap {

struct Obstacle {
  std::string cause;
  std::string way_out;
  bool passing = false;  ///< It is likely to be gone in a moment.
};

/// The ways in that need no ptrace.
inline constexpr const char* kLaunchInstead =
    "Launch it with `stacktap run -- COMMAND`, or with LD_PRELOAD set to libstacktap.so and attach then";

/// For a process that is in the middle of an `exec`, or has just been through one.
[[nodiscard]] Obstacle between_programs();

/// Why nothing in `pid` can answer now, if it has ended or is stopped.
[[nodiscard]] std::optional<Obstacle> obstacle_to_asking(pid_t pid);

/// Why the memory of `pid` cannot be read. It may be stopped, or traced.
[[nodiscard]] std::optional<Obstacle> obstacle_to_reading(pid_t pid);

/// Why `pid` cannot be profiled at all: with ptrace, as stops need, or else with perf events alone.
[[nodiscard]] std::optional<Obstacle> obstacle_to_attaching(pid_t pid, bool needs_ptrace);

/// Why the agent cannot be loaded into `pid`, seccomp filters apart.
[[nodiscard]] std::optional<Obstacle> obstacle_to_injecting(pid_t pid);

/// The facts that decide whether one process may trace another.
struct Standing {
  bool same_user = true;
  uid_t target_user = 0;
  bool is_root = false;
  bool has_ptrace_capability = false;
  bool dumpable = true;
  bool has_more_capabilities = false;  ///< The target, compared with the helper.
  int yama_scope = 0;
};

/// What is wanted of a process. Launching it is a way out for only some of these.
enum class Access : std::uint8_t { agent, stops, memory, perf_events };

/// For a process that the kernel does not let this one trace.
[[nodiscard]] Obstacle explain_denial(const Standing& standing, Access access = Access::agent);

}  // namespace stacktap

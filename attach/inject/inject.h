// Brings the agent into a running process. Each function works in a process of its own, and throws with the cause and
// the way out if it cannot be done safely.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "attach/inject/preflight.h"
#include "stacktap/injection.h"

namespace stacktap {

struct InjectOptions {
  bool trust_seccomp = false;
  std::uint64_t patience = 3'000'000'000;  ///< Nanoseconds to wait for a safe point.
};

/// Loads the agent unless it is loaded, and has it listen.
void inject_agent(pid_t pid, const InjectOptions& options);

/// What `inject_agent` would refuse for. It runs nothing in the process.
[[nodiscard]] std::optional<Obstacle> foresee_injection(pid_t pid, const InjectOptions& options);

/// Has each of `threads` call the loaded agent, where that is safe at once. Returns those that did.
std::vector<pid_t> visit_threads(pid_t pid, std::span<const pid_t> threads, injection::Operation operation);

[[noreturn]] void refuse_to_attach(pid_t pid, const Obstacle& obstacle);

}  // namespace stacktap

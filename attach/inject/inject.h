// Brings the agent into a running process. Each function works in a process of its own.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "attach/inject/preflight.h"
#include "core/protocol/injection.h"

namespace stacktap {

struct InjectOptions {
  bool trust_seccomp = false;
  std::uint64_t patience = 3'000'000'000;  ///< Nanoseconds to wait for a safe point.
  bool is_child = false;                   ///< Of the process that the user named.
};

/// Loads the agent unless it is loaded, and has it listen. Returns what prevented that.
[[nodiscard]] std::optional<Obstacle> inject_agent(pid_t pid, const InjectOptions& options);

/// What `inject_agent` would refuse for. It runs nothing in the process.
[[nodiscard]] std::optional<Obstacle> foresee_injection(pid_t pid, const InjectOptions& options);

/// The agent's thread; 0 if there is none.
[[nodiscard]] pid_t service_thread_of(pid_t pid);

/// For an agent that is slow to answer. If its thread waits for the loader's lock, this makes way for it; if for a
/// CPU, this raises its priority, which takes root.
void hurry_service_thread(pid_t pid);

/// How many seccomp filters are known to be harmless: the agent keeps its thread under no others.
[[nodiscard]] std::uint64_t filters_on_service_thread(pid_t pid);

/// Has each of `threads` call the loaded agent, where that is safe at once. Returns those that did.
/// A thread with more than `harmless_filters` seccomp filters is left alone. `register_thread` leaves the rest for
/// a later call once it has taken a quarter of a second.
std::vector<pid_t> visit_threads(pid_t pid, std::span<const pid_t> threads, injection::Operation operation,
                                 std::uint64_t harmless_filters);

/// Begins the cause for a process that has an agent already, which its own stacktap can use.
inline constexpr const char* kOtherAgent = "it has the agent of another version of stacktap";

struct Refusal : std::runtime_error {
  Refusal(const std::string& message, Obstacle why) : std::runtime_error(message), obstacle(std::move(why)) {}
  Obstacle obstacle;
};

/// Throws a Refusal.
[[noreturn]] void refuse_to_attach(pid_t pid, const Obstacle& obstacle);

}  // namespace stacktap

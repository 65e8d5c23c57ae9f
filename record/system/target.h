// Turns what a user calls a target into a process.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stacktap {

/// `target` is a PID, a thread id or a name. Of processes with one name, the ancestor of all the others is meant;
/// if there is none, this throws with the candidates. A process that has just started gets a moment to come within
/// reach.
[[nodiscard]] pid_t find_target(const std::string& target);

[[nodiscard]] std::vector<pid_t> find_targets(const std::vector<std::string>& targets);

/// The nanoseconds since its `fork`; nothing if it is gone.
[[nodiscard]] std::optional<std::uint64_t> age_of(pid_t pid);
[[nodiscard]] inline bool is_younger(pid_t pid, std::uint64_t age) { return age_of(pid).value_or(age) < age; }

[[nodiscard]] bool any_process_is_named(const std::string& name);

[[nodiscard]] inline bool is_name(const std::string& target) {
  return target.find_first_not_of("0123456789") != std::string::npos;
}

/// The children of `pid` that a profile of it should cover: not this helper, nor another.
[[nodiscard]] std::vector<pid_t> children_to_profile(pid_t pid);

/// `1234 (nginx)`.
[[nodiscard]] std::string describe_process(pid_t pid);
/// `process 1234 (nginx)`, or `processes 1234 (nginx), 1240 (redis)`.
[[nodiscard]] std::string describe_processes(const std::vector<pid_t>& pids);

}  // namespace stacktap

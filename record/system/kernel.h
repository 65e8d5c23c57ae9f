// What this kernel's version and its Yama setting allow.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stacktap {

[[nodiscard]] std::string kernel_release();
/// `version` is like "5.13".
[[nodiscard]] bool kernel_is_before(const char* version);

/// Says so if the kernel is too old for the agent to be harmless.
[[nodiscard]] std::optional<std::string> obstacle_to_agent();

/// Whose memory Yama lets this process read, and whom it may trace.
enum class Traceable : std::uint8_t {
  anyone,
  launched,  ///< Its descendants, and a process that has named it.
  nobody
};
[[nodiscard]] int yama_scope();
[[nodiscard]] bool has_ptrace_capability();
[[nodiscard]] Traceable traceable();

/// Says so, with the way out, if Yama hides even a program that this process launches.
[[nodiscard]] std::optional<std::string> obstacle_to_tracing_launched();

}  // namespace stacktap

// Has a thread trap after each instruction, by way of its signal frame. Async-signal-safe.
#pragma once

#include <sys/ucontext.h>

#include <cstdint>

namespace stacktap::agent {

inline constexpr greg_t kTrapFlag = 1 << 8;

[[nodiscard]] inline bool is_stepping(const ucontext_t& context) noexcept {
  return (context.uc_mcontext.gregs[REG_EFL] & kTrapFlag) != 0;
}

inline void set_stepping(ucontext_t& context, bool on) noexcept {
  greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
  flags = on ? flags | kTrapFlag : flags & ~kTrapFlag;
}

[[nodiscard]] inline std::uint64_t next_instruction(const ucontext_t& context) noexcept {
  return static_cast<std::uint64_t>(context.uc_mcontext.gregs[REG_RIP]);
}

/// Of a string instruction that repeats. Each turn is a step.
[[nodiscard]] inline std::uint64_t turns_left(const ucontext_t& context) noexcept {
  return static_cast<std::uint64_t>(context.uc_mcontext.gregs[REG_RCX]);
}

}  // namespace stacktap::agent

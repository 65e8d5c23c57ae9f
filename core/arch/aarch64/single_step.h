// An aarch64 thread cannot step itself: only a tracer can set the flag. No plan has `trace` here.
#pragma once

#include <sys/ucontext.h>

#include <cstdint>

namespace stacktap::agent {

[[nodiscard]] constexpr bool is_stepping(const ucontext_t& /*context*/) noexcept { return false; }
constexpr void set_stepping(ucontext_t& /*context*/, bool /*on*/) noexcept {}
[[nodiscard]] inline std::uint64_t next_instruction(const ucontext_t& context) noexcept {
  return context.uc_mcontext.pc;
}
[[nodiscard]] constexpr std::uint64_t turns_left(const ucontext_t& /*context*/) noexcept { return 0; }

}  // namespace stacktap::agent

// The floating-point state, for code that runs as part of a program's call.
#pragma once

#include <cstdint>

namespace stacktap::agent {

/// For its lifetime, arithmetic rounds as usual and never traps, and the flags that it raises are dropped afterwards.
/// Keep the arithmetic behind a call that is not inlined, or the compiler may move it.
class DefaultFloatState {
 public:
  DefaultFloatState() noexcept {
    constexpr std::uint32_t kDefault = 0x1f80;
    asm volatile("stmxcsr %0\nldmxcsr %1" : "=m"(saved_) : "m"(kDefault) : "memory");
  }
  ~DefaultFloatState() { asm volatile("ldmxcsr %0" : : "m"(saved_) : "memory"); }
  DefaultFloatState(const DefaultFloatState&) = delete;
  DefaultFloatState& operator=(const DefaultFloatState&) = delete;

 private:
  std::uint32_t saved_ = 0;
};

}  // namespace stacktap::agent

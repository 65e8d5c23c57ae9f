// The floating-point state, for code that runs as part of a program's call.
#pragma once

#include <cstdint>

namespace stacktap::agent {

/// For its lifetime, arithmetic rounds as usual and never traps, and the flags that it raises are dropped afterwards.
/// Keep the arithmetic behind a call that is not inlined, or the compiler may move it.
class DefaultFloatState {
 public:
  DefaultFloatState() noexcept {
    asm volatile("mrs %0, fpcr\nmrs %1, fpsr" : "=r"(control_), "=r"(status_) : : "memory");
    if (control_ != 0) asm volatile("msr fpcr, xzr" : : : "memory");
  }
  ~DefaultFloatState() {
    if (control_ != 0) asm volatile("msr fpcr, %0" : : "r"(control_) : "memory");
    asm volatile("msr fpsr, %0" : : "r"(status_) : "memory");
  }
  DefaultFloatState(const DefaultFloatState&) = delete;
  DefaultFloatState& operator=(const DefaultFloatState&) = delete;

 private:
  std::uint64_t control_ = 0;
  std::uint64_t status_ = 0;
};

}  // namespace stacktap::agent

// The registers of a function's caller, from the function's own frame.
#pragma once

#include "core/arch/native/registers.h"

namespace stacktap::agent {

/// Of the caller of the function that this is inlined into, which gets a frame pointer for it.
template <class Frame>
[[gnu::always_inline]] inline Frame registers_of_caller() noexcept {
  const auto* frame = static_cast<const unwind::Address*>(__builtin_frame_address(0));
  return {.pc = frame[1], .sp = reinterpret_cast<unwind::Address>(frame + 2), .fp = frame[0]};
}

}  // namespace stacktap::agent

// The registers of a function's caller, from the function's own frame.
#pragma once

#include "core/arch/native/registers.h"

namespace stacktap::agent {

/// Of the caller of the function that this is inlined into, which gets a frame pointer for it.
template <class Frame>
[[gnu::always_inline]] inline Frame registers_of_caller() noexcept {
  const auto* record = static_cast<const unwind::Address*>(__builtin_frame_address(0));
  return {.pc = unwind::without_signature(reinterpret_cast<unwind::Address>(__builtin_return_address(0))),
          .sp = reinterpret_cast<unwind::Address>(__builtin_dwarf_cfa()),
          .fp = record[0]};
}

}  // namespace stacktap::agent

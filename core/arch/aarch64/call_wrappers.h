// How the C libraries make system calls on aarch64.
#pragma once

#include <cstdint>

#include "core/arch/common/call_wrapper.h"
#include "core/arch/native/system_call_site.h"

namespace stacktap {

[[nodiscard]] constexpr CallWrapper wrapper_at(const SystemCallSite& code) noexcept {
  constexpr a64::Word kGeneric = 0xaa07'03e6;      // mov x6, x7
  constexpr a64::Word kCancellable = 0xaa07'03e5;  // mov x5, x7
  const a64::Word last_move = is_surely_no_call(code) ? 0 : instruction_before(code, 1);
  if (last_move == kGeneric) return CallWrapper::generic;
  return last_move == kCancellable ? CallWrapper::cancellable : CallWrapper::none;
}

}  // namespace stacktap

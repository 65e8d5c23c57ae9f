// How the C libraries make system calls on x86-64.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arch/common/call_wrapper.h"
#include "core/arch/native/system_call_site.h"

namespace stacktap {

[[nodiscard]] constexpr CallWrapper wrapper_at(const SystemCallSite& code) noexcept {
  using Ending = std::array<std::uint8_t, 7>;
  constexpr Ending kGeneric{0x4c, 0x8b, 0x4c, 0x24, 0x08, 0x0f, 0x05};      // mov 8(%rsp), %r9; syscall
  constexpr Ending kCancellable{0x4c, 0x89, 0x5c, 0x24, 0x08, 0x0f, 0x05};  // mov %r11, 8(%rsp); syscall
  const auto ends_with = [&](const Ending& end) { return std::equal(end.rbegin(), end.rend(), code.rbegin()); };
  if (ends_with(kGeneric)) return CallWrapper::generic;
  return ends_with(kCancellable) ? CallWrapper::cancellable : CallWrapper::none;
}

}  // namespace stacktap

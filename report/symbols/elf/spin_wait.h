// Tells a spin loop by its instructions, since it often has no function of its own.
#pragma once

#include <cstddef>
#include <string_view>

#include "report/model/profile.h"

namespace stacktap::report {

/// How many bytes `follows_spin_wait` wants on each side of the address.
inline constexpr std::size_t kSpinWaitBytes = 8;

/// Whether the instruction that ends `before` waits for a lock. A sample lands just after a slow instruction.
[[nodiscard]] bool follows_spin_wait(std::string_view before, std::string_view after, Architecture architecture);

}  // namespace stacktap::report

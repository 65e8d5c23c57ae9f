// What the name of a frame in another tool's file says about it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "report/model/profile.h"

namespace stacktap::report {

/// A function of no module. It is a marker if it has a marker's name, and not named if it has only an address.
[[nodiscard]] Function function_called(std::string name);

/// `module+0x1f00`, or `0x1f00` if `module` is empty.
[[nodiscard]] std::string name_for_address(std::string_view module, std::uint64_t address);

}  // namespace stacktap::report

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace stacktap::report {

/// A function's name in at most `width` bytes. A C++ or Rust name gives up, until it fits: its parameters, its
/// template arguments, its return type and parentheses, its outer scopes, and last its middle.
[[nodiscard]] std::string short_name(std::string_view name, std::size_t width);

}  // namespace stacktap::report

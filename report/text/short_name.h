#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace stacktap::report {

/// Ends the label of a frame that is inlined into its caller.
inline constexpr std::string_view kInlinedMark = " [inlined]";

/// A function's name in at most `width` bytes. A C++ or Rust name gives up, until it fits: its parameters, its
/// template arguments, its return type and parentheses, its outer scopes, and last its middle. A label's
/// `file:line` and mark stay, if they leave room for a name.
[[nodiscard]] std::string short_name(std::string_view name, std::size_t width);

}  // namespace stacktap::report

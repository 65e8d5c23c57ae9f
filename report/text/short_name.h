// Fits the names of functions to a column.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stacktap::report {

/// Ends the label of a frame that is inlined into its caller.
inline constexpr std::string_view kInlinedMark = " [inlined]";

/// Where each scope, package or class after the first starts.
[[nodiscard]] std::vector<std::size_t> scope_starts(std::string_view name);

/// A C++, Rust, Go or Java name in at most `width` bytes. It gives up, until it fits: its parameters, its template
/// arguments, its return type, its outer scopes or packages, and last its middle. A label's `file:line` and marks
/// stay, if they leave room for a name.
[[nodiscard]] std::string short_name(std::string_view name, std::size_t width);

/// The `short_name` of each, for one view. Labels that differ stay different: those that would shorten alike get the
/// words that tell them apart, as in `pack<...> (long)`.
[[nodiscard]] std::vector<std::string> short_names(std::span<const std::string> labels, std::size_t width);

}  // namespace stacktap::report

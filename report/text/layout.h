// Fitting UTF-8 text to a width. Widths count bytes: no character is wider than its bytes, so the result always fits.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace stacktap::report {

inline constexpr std::string_view kEllipsis = "...";
inline constexpr std::size_t kUsualColumns = 80;  ///< Of output that goes to no terminal.

/// `text` if it fits, else its start and an ellipsis.
[[nodiscard]] std::string clip_end(std::string_view text, std::size_t width);

/// `text` if it fits, else both its ends with an ellipsis between.
[[nodiscard]] std::string clip_middle(std::string_view text, std::size_t width);

/// `text` broken at spaces, but not between an option and its value. The first line starts with `lead`, and the others
/// are indented to match.
[[nodiscard]] std::vector<std::string> wrap(std::string_view lead, std::string_view text, std::size_t width);

/// `parts` with `separator` between them.
[[nodiscard]] std::string join(const std::vector<std::string>& parts, std::string_view separator);

}  // namespace stacktap::report

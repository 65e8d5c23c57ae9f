// What a function is called in boxes of the page and the SVG that are too narrow for its name.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace stacktap::report::page {

/// `terse`, which is printable, and then ever shorter labels. A box shows the first that fits, or else the start of the
/// last. Outer scopes go first, and what sets namesakes apart goes last: a class, or the brackets at the end.
[[nodiscard]] std::vector<std::string> narrow_labels(std::string_view terse);

/// The first `count` characters of UTF-8 `text`.
[[nodiscard]] std::string_view first_characters(std::string_view text, std::size_t count);

}  // namespace stacktap::report::page

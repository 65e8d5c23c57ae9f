#pragma once

#include <string>
#include <string_view>

namespace stacktap::report::page {

/// Printable `text` as the content of an HTML or XML element, or of an attribute in double quotes.
[[nodiscard]] std::string escape_markup(std::string_view text);

}  // namespace stacktap::report::page

// Text as the page and the SVG need it.
#pragma once

#include <string>
#include <string_view>

#include "report/model/run.h"

namespace stacktap::report::page {

/// Printable.
[[nodiscard]] std::string title_of(const Run& run);

/// Printable `text` as the content of an HTML or XML element, or of an attribute in double quotes.
[[nodiscard]] std::string escape_markup(std::string_view text);

}  // namespace stacktap::report::page

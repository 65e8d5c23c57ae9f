#pragma once

#include <string>
#include <string_view>

namespace stacktap::report {

/// `text` as valid UTF-8 that cannot steer a terminal: control characters, marks that reorder or break lines, and
/// stray bytes become `\xNN`. Everything that comes from a target or a file goes through here on its way to a view.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace stacktap::report

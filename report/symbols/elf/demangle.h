#pragma once

#include <string>
#include <string_view>

namespace stacktap::report {

/// The C++ or Rust name that `symbol` encodes; any other symbol as it is.
[[nodiscard]] std::string demangle(std::string_view symbol);

}  // namespace stacktap::report

#pragma once

#include <string>
#include <string_view>

namespace stacktap::report {

[[nodiscard]] inline bool is_mangled(std::string_view symbol) {
  return symbol.starts_with("_Z") || symbol.starts_with("_R");
}

/// The C++ or Rust name that `symbol` encodes; any other symbol as it is.
[[nodiscard]] std::string demangle(std::string_view symbol);

}  // namespace stacktap::report

#pragma once

#include <string_view>

namespace stacktap::report {

/// Whether `path` is where a distribution's packages put their files, so that it has debug symbols to install.
[[nodiscard]] inline bool is_packaged(std::string_view path) {
  return (path.starts_with("/usr/") && !path.starts_with("/usr/local/")) || path.starts_with("/lib") ||
         path.starts_with("/bin/") || path.starts_with("/sbin/");
}

}  // namespace stacktap::report

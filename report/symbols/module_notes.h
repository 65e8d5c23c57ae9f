// What a profile says of a module whose file was of no use. Naming it later takes these notes back.
#pragma once

#include <string>

namespace stacktap::report {

[[nodiscard]] inline std::string unreadable_note(const std::string& path) {
  return path + " could not be read, so its symbols are missing.";
}

[[nodiscard]] inline std::string other_build_note(const std::string& path) {
  return path + " is not the build that ran, so its symbols were not used.";
}

}  // namespace stacktap::report

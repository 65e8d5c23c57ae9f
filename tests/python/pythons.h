// The Pythons that the tests run.
#pragma once

#include <unistd.h>

#include <catch2/catch.hpp>
#include <cstdlib>

#include "tests/support/process.h"
#include "tests/support/skip.h"

namespace stacktap::test {

/// Debian's, or the one that STACKTAP_PYTHON names.
inline std::string main_python() {
  const char* chosen = std::getenv("STACKTAP_PYTHON");
  return chosen != nullptr ? chosen : "/usr/bin/python3";
}

/// That one, and unless it was named, the oldest and the newest. Any may be missing.
inline std::vector<std::string> all_pythons() {
  if (std::getenv("STACKTAP_PYTHON") != nullptr) return {main_python()};
  return {main_python(), OTHER_PYTHONS "/3.9/bin/python3", OTHER_PYTHONS "/3.14/bin/python3"};
}

inline std::string python_program(const std::string& name) { return PYTHON_PROGRAMS "/" + name; }

/// Of `sysconfig`.
inline std::string python_setting(const std::string& python, const std::string& name) {
  return run({python, "-c", "import sysconfig; print(sysconfig.get_config_var('" + name + "'), end='')"}).out;
}

}  // namespace stacktap::test

/// Runs the rest of a test for each.
// NOLINTBEGIN(bugprone-macro-parentheses): it is a name.
#define WITH_EACH_PYTHON(python)                                  \
  const std::string python = GENERATE(from_range(all_pythons())); \
  INFO(python);                                                   \
  SKIP_UNLESS(access(python.c_str(), X_OK) == 0, "there is no " << python)
// NOLINTEND(bugprone-macro-parentheses)

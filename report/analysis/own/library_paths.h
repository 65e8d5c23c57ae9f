// The places where libraries and their sources are.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "report/model/profile.h"

namespace stacktap::report {

/// By module, whether it may hold own code: every executable, the libraries that belong to one, and any library that
/// is not installed where others' libraries are.
[[nodiscard]] std::vector<bool> own_modules(std::span<const Module> modules);

/// Whether `path`, which has no `..` in it, is a system header, or in a standard library or a package cache.
[[nodiscard]] bool is_library_source(std::string_view path);

/// Whether a Python file is of the standard library or of an installed package.
[[nodiscard]] bool is_python_library(std::string_view path);

}  // namespace stacktap::report

// What every function of the C API needs.
#pragma once

#include <string_view>

#include "stacktap/stacktap.h"

namespace stacktap::agent {

/// Returns the C API's -1.
int fail_with(stacktap_error* error, std::string_view message) noexcept;

/// A program that has opened the library with `dlopen` gets what an attach would give it. Returns an errno.
int activate_agent() noexcept;

}  // namespace stacktap::agent

// Runs the helper for the C API, in a way that the program cannot notice: no SIGCHLD, no descriptor, no child to wait
// for, and no copy of its memory.
#pragma once

#include "stacktap/stacktap.h"

namespace stacktap::agent {

/// Waits for the helper to carry out `action` on this process. `file` and `options` may be null. Returns as the C API
/// does.
int call_helper(const char* action, const char* file, const char* options, stacktap_error* error) noexcept;

}  // namespace stacktap::agent

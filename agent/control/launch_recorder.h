// Starts the recorder for `STACKTAP=`, in a way that the program cannot notice.
#pragma once

#include <optional>

#include "stacktap/store/store.h"

namespace stacktap::agent {

/// Makes the store, so that sampling need not wait for the recorder to load. `settings` is the variable's value; the
/// recorder checks it, and stops the profile with a message if it is wrong.
[[nodiscard]] std::optional<store::Store> launch_recorder(const char* settings) noexcept;

}  // namespace stacktap::agent

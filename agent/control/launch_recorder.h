// Starts the recorder for `STACKTAP=`, in a way that the program cannot notice.
#pragma once

#include <climits>
#include <optional>

#include "core/base/fixed_text.h"
#include "core/store/store.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's other name for `clone`, which no hook stands in front of.
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);

namespace stacktap::agent {

inline constexpr const char* kIntermediateName = "stacktap-parent";

using HelperPath = FixedText<PATH_MAX>;
/// False if the agent's own file is not known.
bool find_helper(HelperPath& path) noexcept;

/// Whether an orphan would be handed to this process, whose `wait` would then see it.
[[nodiscard]] bool adopts_orphans() noexcept;

/// Makes the store, so that sampling need not wait for the recorder to load. `settings` is the variable's value; the
/// recorder checks it, and stops the profile with a message if it is wrong.
[[nodiscard]] std::optional<store::Store> launch_recorder(const char* settings) noexcept;

}  // namespace stacktap::agent

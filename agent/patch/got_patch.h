// Points the GOT entries of every module at the hooks that are not interposed.
#pragma once

namespace stacktap::agent {

// The first three take the loader's lock. Hold `lifecycle_lock`.

/// Quick unless a module was loaded since the last call.
void patch_modules() noexcept;
void unpatch_modules() noexcept;

/// Patches in these groups of `HookGroup`, now and in each later `patch_modules`, and takes the other events' out.
void choose_event_hooks(unsigned groups) noexcept;

/// Whether the program defines `malloc` itself. Its own calls then pass no GOT.
[[nodiscard]] bool has_built_in_allocator() noexcept;

}  // namespace stacktap::agent

// Points the calls of every module, in every namespace, at the hooks that are not interposed.
#pragma once

namespace stacktap::agent {

// These three take the lock of `dl_iterate_phdr`. Hold `lifecycle_lock`.

/// Quick unless a module was loaded or closed since the last call.
void patch_modules() noexcept;
void unpatch_modules() noexcept;

/// Patches in these groups of `HookGroup`, now and in each later `patch_modules`, and takes the other events' out.
void choose_event_hooks(unsigned groups) noexcept;

// These two are for a caller that holds the lock of `dlopen` instead. The second needs `lifecycle_lock` too.
[[nodiscard]] bool has_unpatched_modules() noexcept;
void patch_modules_under_load_lock() noexcept;

/// After a `dlclose`: the next library may look just like the one that has gone.
void note_closed_library() noexcept;

/// While this is set, hooks stay as they are, so nothing here takes a lock or makes a system call. Returns what it was.
bool freeze_patches(bool frozen) noexcept;

}  // namespace stacktap::agent

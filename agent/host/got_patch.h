// Points the GOT entries of every module at the hooks, for an agent that came too late to interpose them.
#pragma once

namespace stacktap::agent {

// Both take the loader's lock. Hold `lifecycle_lock`.

/// Quick unless a module was loaded since the last call.
void patch_modules() noexcept;
void unpatch_modules() noexcept;

}  // namespace stacktap::agent

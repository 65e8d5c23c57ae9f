// Decides, for each import of one module, whether it can be hooked without the program noticing.
#pragma once

#include <link.h>

namespace stacktap::agent {

/// Puts in the hooks of the groups `wanted`, and takes out those of `unwanted`. `first` begins the module's namespace.
/// Hold `lifecycle_lock` and one of the loader's locks, and call `flush_slot_writes` before releasing that.
void patch_module(const link_map& first, const link_map& module, unsigned wanted, unsigned unwanted) noexcept;

}  // namespace stacktap::agent

// Stands in for `_dl_find_object` before glibc 2.35, with a copy of the loader's list of modules.
// Those versions no longer change, so it may rely on how they lay out their private data.
#pragma once

#include <link.h>

#include "core/arch/native/machine.h"

namespace stacktap::agent {

struct FoundModule {
  const link_map* map = nullptr;
  Address start = 0;  ///< Of its first segment. For a program with gaps between its segments, perhaps of another.
};

/// False if the loader's data is not laid out as expected.
[[nodiscard]] bool set_up_module_list() noexcept;

/// Async-signal-safe, while other threads load and unload modules too. It makes system calls only after they have.
[[nodiscard]] FoundModule find_in_module_list(Address address) noexcept;

/// Of the namespace `index`.
[[nodiscard]] const link_map* first_listed_module(std::size_t index) noexcept;

[[nodiscard]] bool is_marked_relocated(const link_map& module) noexcept;

/// In the child of a `fork`: another thread of the parent may have been copying the list.
void reset_module_list_after_fork() noexcept;

}  // namespace stacktap::agent

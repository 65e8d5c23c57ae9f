// Finds functions as the loader would, among the modules that the program started with. Unlike `dlsym`, this takes no
// lock, leaves `dlerror` alone, passes over a program's PLT stubs, and needs no libdl.
#pragma once

#include <link.h>

namespace stacktap::agent {

/// The first definition of `name`, as for RTLD_DEFAULT; null if there is none.
[[nodiscard]] void* find_symbol(const char* name) noexcept;

/// The definition that the program would use without the agent; null if there is none.
[[nodiscard]] void* find_next_symbol(const char* name) noexcept;

/// glibc's own definition, whatever else is loaded; null if there is none. Before 2.34 the first calls may load
/// libpthread and libdl.
[[nodiscard]] void* find_in_glibc(const char* name) noexcept;

/// Whether the agent comes before libc in the loader's search order, so that the hooks are called by name.
[[nodiscard]] bool is_interposed() noexcept;

[[nodiscard]] const link_map& libc_module() noexcept;

/// libc, or before glibc 2.34 libpthread, which the first call loads if need be. Null if that fails.
[[nodiscard]] const link_map* thread_library() noexcept;

}  // namespace stacktap::agent

// The loader's namespaces, and what a module's imports are bound to. Hold one of the loader's locks.
#pragma once

#include <link.h>

#include <cstdint>

namespace stacktap::agent {

inline constexpr std::size_t kNamespaces = 16;  // DL_NNS

/// Null if that namespace is empty. The program's own is 0; `dlmopen` makes the others.
[[nodiscard]] const link_map* first_module_of_namespace(std::size_t index) noexcept;

/// Whether `module` is a libc.so.6, of any namespace.
[[nodiscard]] bool is_libc(const link_map& module) noexcept;

/// The function that `module` will get when it first calls `name`, which depends on how it was opened. Null if that is
/// not certain. `first` begins its namespace, and `version` is as for `DynamicSection::find`.
[[nodiscard]] void* predict_binding(const link_map& first, const link_map& module, const char* name,
                                    std::uint32_t version = 0) noexcept;

}  // namespace stacktap::agent

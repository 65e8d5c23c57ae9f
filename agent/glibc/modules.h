// Finds the module that holds an address, without the loader's lock. Async-signal-safe, after `set_up_glibc`.
#pragma once

#include <link.h>

#include <span>

#include "agent/glibc/glibc.h"
#include "agent/glibc/module_list.h"

namespace stacktap::agent {

/// Its `map` is null if no module holds `address`.
[[nodiscard]] inline FoundModule find_module(Address address) noexcept {
  if (!glibc.has_find_object) return find_in_module_list(address);
  dl_find_object found;
  if (glibc.find_object(reinterpret_cast<void*>(address), &found) != 0) return {};
  return {found.dlfo_link_map, reinterpret_cast<Address>(found.dlfo_map_start)};
}

/// Its program headers, wherever a tool such as patchelf has moved them.
[[nodiscard]] inline std::span<const Elf64_Phdr> segments_of(const link_map& module) noexcept {
  struct Fields {
    const Elf64_Phdr* first;
    Address entry;
    Elf64_Half count;
  };
  const auto& fields = *reinterpret_cast<const Fields*>(reinterpret_cast<Address>(&module) + glibc.segments_offset);
  return {fields.first, fields.count};
}

/// Whether the loader has finished relocating the module that holds `address`. Call it under `dl_iterate_phdr`.
[[nodiscard]] inline bool is_relocated(Address address) noexcept {
  const link_map* map = find_module(address).map;
  return map != nullptr && (glibc.has_find_object || is_marked_relocated(*map));
}

}  // namespace stacktap::agent

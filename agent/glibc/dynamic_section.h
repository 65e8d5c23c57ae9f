// The dynamic section of a module that is loaded in this process. Async-signal-safe, and calls nothing in libc.
#pragma once

#include <link.h>

#include "core/unwind/elf_module.h"

namespace stacktap::agent {

class DynamicSection {
 public:
  DynamicSection(unwind::Address bias, const Elf64_Dyn* entries) noexcept : bias_(bias), entries_(entries) {}
  explicit DynamicSection(const link_map& module) noexcept : DynamicSection(module.l_addr, module.l_ld) {}

  /// 0 if there is no such entry.
  [[nodiscard]] unwind::Address value(Elf64_Sxword tag) const noexcept {
    for (const Elf64_Dyn* entry = entries_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  template <class Entry>
  [[nodiscard]] const Entry* table(Elf64_Sxword tag) const noexcept {
    return reinterpret_cast<const Entry*>(
        unwind::loaded_address(value(tag), bias_, reinterpret_cast<unwind::Address>(entries_)));
  }

  /// A function or variable that the module defines, or null. `version` is from `version_of`; 0 is the default one.
  [[nodiscard]] void* find(const char* name, std::uint32_t version = 0) const noexcept;

  /// The same as an entry of its table, so that no resolver of an indirect function is called.
  [[nodiscard]] const Elf64_Sym* symbol(const char* name, std::uint32_t version = 0) const noexcept;

  /// The hash of the version that the symbol at `index` has or asks for; 0 for none.
  [[nodiscard]] std::uint32_t version_of(std::uint32_t index) const noexcept;

 private:
  [[nodiscard]] const Elf64_Sym* symbol_if_named(std::uint32_t index, const char* name,
                                                 std::uint32_t version) const noexcept;

  unwind::Address bias_;
  const Elf64_Dyn* entries_;
};

}  // namespace stacktap::agent

// The symbols and relocations of a module that is loaded in this process.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "core/unwind/elf_module.h"

namespace stacktap::agent {

class DynamicTables {
 public:
  explicit DynamicTables(const unwind::ElfModule& module) noexcept
      : bias_(module.bias),
        entries_(reinterpret_cast<const Elf64_Dyn*>(module.address_of(PT_DYNAMIC))),
        symbols_(table<Elf64_Sym>(DT_SYMTAB)),
        names_(table<char>(DT_STRTAB)) {}

  [[nodiscard]] std::array<std::span<const Elf64_Rela>, 2> relocations() const noexcept {
    return {{{table<Elf64_Rela>(DT_JMPREL), value(DT_PLTRELSZ) / sizeof(Elf64_Rela)},
             {table<Elf64_Rela>(DT_RELA), value(DT_RELASZ) / sizeof(Elf64_Rela)}}};
  }
  [[nodiscard]] const Elf64_Sym& symbol(std::size_t index) const noexcept { return symbols_[index]; }
  [[nodiscard]] const char* name_of(const Elf64_Sym& named) const noexcept { return names_ + named.st_name; }

  /// The default version of a function that the module defines, or null.
  [[nodiscard]] void* find(std::string_view name) const noexcept {
    if (const auto* gnu = table<std::uint32_t>(DT_GNU_HASH); gnu != nullptr && gnu[0] != 0) {
      const std::uint32_t* buckets = gnu + 4 + std::size_t{gnu[2]} * 2;
      const std::uint32_t* links = buckets + gnu[0] - gnu[1];
      for (std::uint32_t index = buckets[unwind::gnu_hash(name) % gnu[0]]; index != 0; ++index) {
        if (void* found = function_if_named(index, name)) return found;
        if ((links[index] & 1U) != 0) break;
      }
    } else if (const auto* old = table<std::uint32_t>(DT_HASH)) {
      for (std::uint32_t index = 1; index < old[1]; ++index) {
        if (void* found = function_if_named(index, name)) return found;
      }
    }
    return nullptr;
  }

 private:
  [[nodiscard]] void* function_if_named(std::uint32_t index, std::string_view name) const noexcept {
    constexpr std::uint16_t kHiddenVersion = 0x8000;
    const Elf64_Sym& candidate = symbols_[index];
    if (candidate.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(candidate.st_info) != STT_FUNC || name != name_of(candidate))
      return nullptr;
    const auto* versions = table<std::uint16_t>(DT_VERSYM);
    const bool hidden = versions != nullptr && (versions[index] & kHiddenVersion) != 0;
    return hidden ? nullptr : reinterpret_cast<void*>(bias_ + candidate.st_value);
  }

  [[nodiscard]] unwind::Address value(Elf64_Sxword tag) const noexcept {
    for (const Elf64_Dyn* entry = entries_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  /// The loader adds the bias to some of these in place, unless the section is read-only.
  template <class Entry>
  [[nodiscard]] const Entry* table(Elf64_Sxword tag) const noexcept {
    const unwind::Address address = value(tag);
    return reinterpret_cast<const Entry*>(address != 0 && address < bias_ ? address + bias_ : address);
  }

  unwind::Address bias_;
  const Elf64_Dyn* entries_;
  const Elf64_Sym* symbols_;
  const char* names_;
};

}  // namespace stacktap::agent

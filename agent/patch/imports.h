// The words of a loaded module that the loader binds to the functions that have hooks.
#pragma once

#include <bitset>
#include <span>

#include "agent/glibc/dynamic_section.h"
#include "agent/patch/hook.h"
#include "core/arch/native/slot_uses.h"

namespace stacktap::agent {

struct Import {
  Address slot;
  std::uint32_t kind;  ///< kCallSlot, kAddressSlot or kDataWord.
  std::uint32_t symbol;
  bool is_own;  ///< The module defines the function too.
  Hook& hook;
};

/// Rules out nearly every name that is no hook's by its first letters. A C++ library imports thousands.
class HookNameFilter {
 public:
  explicit HookNameFilter(unsigned groups) noexcept {
    for (const Hook& hook : all_hooks()) {
      if ((hook.group & groups) != 0) bits_[hash_of(hook.name)] = true;
    }
  }
  [[nodiscard]] bool may_be_hook(const char* name) const noexcept { return bits_[hash_of(name)]; }

 private:
  static constexpr std::size_t kBits = 2048;
  static constexpr int kLetters = 12;  // Past `pthread_`.

  static std::size_t hash_of(const char* name) noexcept {
    std::size_t hash = 0;
    for (int i = 0; i < kLetters && name[i] != '\0'; ++i) hash = hash * 33 + static_cast<unsigned char>(name[i]);
    return hash % kBits;
  }

  std::bitset<kBits> bits_;
};

/// Calls `visit(Import)` for the hooks of `groups`.
template <class Visit>
void for_each_import(const link_map& module, unsigned groups, Visit visit) noexcept {
  const DynamicSection section(module);
  const auto* symbols = section.table<Elf64_Sym>(DT_SYMTAB);
  const char* names = section.table<char>(DT_STRTAB);
  const auto table = [&](Elf64_Sxword start, Elf64_Sxword size) {
    return std::span(section.table<Elf64_Rela>(start), section.value(size) / sizeof(Elf64_Rela));
  };
  const HookNameFilter filter(groups);
  const std::span hooks = all_hooks();
  // The relative ones come first, and are nearly all.
  const auto data = table(DT_RELA, DT_RELASZ);
  const auto symbolic = data.subspan(std::min(section.value(DT_RELACOUNT), data.size()));
  for (const auto relocations : {table(DT_JMPREL, DT_PLTRELSZ), symbolic}) {
    for (const Elf64_Rela& relocation : relocations) {
      constexpr std::ptrdiff_t kAhead = 16;  // The symbols come in no order, and are in no cache.
      if (std::to_address(relocations.end()) - &relocation > kAhead)
        __builtin_prefetch(&symbols[ELF64_R_SYM((&relocation)[kAhead].r_info)]);
      const auto kind = static_cast<std::uint32_t>(ELF64_R_TYPE(relocation.r_info));
      if (kind != kCallSlot && kind != kAddressSlot && kind != kDataWord) continue;
      const auto index = static_cast<std::uint32_t>(ELF64_R_SYM(relocation.r_info));
      const bool is_own = symbols[index].st_shndx != SHN_UNDEF;
      if (is_own && groups == kHostHooks) continue;  // Those are never patched, and are most of a C++ library's.
      const char* name = names + symbols[index].st_name;
      if (!filter.may_be_hook(name)) continue;
      for (Hook& hook : hooks) {
        if ((hook.group & groups) != 0 && name[0] == hook.name[0] && hook.copies.front().replacement != nullptr &&
            __builtin_strcmp(name, hook.name) == 0) {
          visit(Import{module.l_addr + relocation.r_offset, kind, index, is_own, hook});
        }
      }
    }
  }
}

}  // namespace stacktap::agent

// The words of a loaded module that the loader binds to the functions that have hooks.
#pragma once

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

/// Calls `visit(Import)` for the hooks of `groups`.
template <class Visit>
void for_each_import(const link_map& module, unsigned groups, Visit visit) noexcept {
  const DynamicSection section(module);
  const auto* symbols = section.table<Elf64_Sym>(DT_SYMTAB);
  const char* names = section.table<char>(DT_STRTAB);
  const auto table = [&](Elf64_Sxword start, Elf64_Sxword size) {
    return std::span(section.table<Elf64_Rela>(start), section.value(size) / sizeof(Elf64_Rela));
  };
  // The relative ones come first, and are nearly all.
  const auto data = table(DT_RELA, DT_RELASZ);
  const auto symbolic = data.subspan(std::min(section.value(DT_RELACOUNT), data.size()));
  for (const auto relocations : {table(DT_JMPREL, DT_PLTRELSZ), symbolic}) {
    for (const Elf64_Rela& relocation : relocations) {
      const auto kind = static_cast<std::uint32_t>(ELF64_R_TYPE(relocation.r_info));
      if (kind != kCallSlot && kind != kAddressSlot && kind != kDataWord) continue;
      const auto index = static_cast<std::uint32_t>(ELF64_R_SYM(relocation.r_info));
      const char* name = names + symbols[index].st_name;
      for (Hook& hook : all_hooks()) {
        if ((hook.group & groups) != 0 && name[0] == hook.name[0] && hook.copies.front().replacement != nullptr &&
            __builtin_strcmp(name, hook.name) == 0) {
          visit(Import{module.l_addr + relocation.r_offset, kind, index, symbols[index].st_shndx != SHN_UNDEF, hook});
        }
      }
    }
  }
}

}  // namespace stacktap::agent

#include "agent/host/got_patch.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <string_view>

#include "agent/host/hook.h"
#include "agent/sample/kernel.h"
#include "agent/unwind/elf_module.h"

extern "C" {
[[gnu::visibility("default")]] bool stacktap_agent_has_patched = false;  // For the helper to read.
}

namespace stacktap::agent {
namespace {

using unwind::ElfModule;

struct Pass {
  bool install;
  bool complete = true;
  unsigned long long loads = 0;
};

/// The loader's count of loads when every module was last patched.
constinit unsigned long long patched_loads = 0;

struct Imports {
  const Elf64_Sym* symbols = nullptr;
  const char* names = nullptr;
  std::array<std::span<const Elf64_Rela>, 2> relocations;
};

Imports imports_of(const ElfModule& module) noexcept {
  std::array<Address, DT_JMPREL + 1> values{};
  const auto* entry = reinterpret_cast<const Elf64_Dyn*>(module.address_of(PT_DYNAMIC));
  for (; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag > 0 && entry->d_tag <= DT_JMPREL)
      values[static_cast<std::size_t>(entry->d_tag)] = entry->d_un.d_val;
  }
  // The loader adds the bias to these in place, unless the section is read-only.
  const auto address = [&](int tag) { return values[tag] + (values[tag] < module.bias ? module.bias : 0); };
  const auto table = [&](int tag, int size_tag) {
    return std::span(reinterpret_cast<const Elf64_Rela*>(address(tag)), values[size_tag] / sizeof(Elf64_Rela));
  };
  return {reinterpret_cast<const Elf64_Sym*>(address(DT_SYMTAB)),
          reinterpret_cast<const char*>(address(DT_STRTAB)),
          {table(DT_JMPREL, DT_PLTRELSZ), table(DT_RELA, DT_RELASZ)}};
}

void write_slot(const ElfModule& module, Address slot, void* value) noexcept {
  const Elf64_Phdr* relro = module.segment_of_type(PT_GNU_RELRO);
  const Address page = slot & ~(kPage - 1);
  const bool protected_page = relro != nullptr && page >= ((module.bias + relro->p_vaddr) & ~(kPage - 1)) &&
                              page + kPage <= module.bias + relro->p_vaddr + relro->p_memsz;
  if (protected_page && raw_syscall(SYS_mprotect, page, kPage, PROT_READ | PROT_WRITE) != 0) return;
  std::atomic_ref(*reinterpret_cast<void**>(slot)).store(value);
  if (protected_page) raw_syscall(SYS_mprotect, page, kPage, PROT_READ);
}

void patch_slot(const ElfModule& module, Address slot, const Hook& hook, bool install) noexcept {
  if (module.segment_at(slot, sizeof(void*), PF_W) == nullptr) return;
  void* const now = std::atomic_ref(*reinterpret_cast<void**>(slot)).load();
  // A slot that is bound to something else is someone else's hook, or another version of the function.
  const bool unbound = module.segment_at(reinterpret_cast<Address>(now), 1, PF_X) != nullptr;
  if (install && hook.next != nullptr && (now == hook.next || unbound)) write_slot(module, slot, hook.replacement);
  if (!install && now == hook.replacement) write_slot(module, slot, hook.next);
}

int patch_module(dl_phdr_info* info, std::size_t /*size*/, void* argument) noexcept {
  Pass& pass = *static_cast<Pass*>(argument);
  pass.loads = info->dlpi_adds;
  if (pass.install && pass.loads == patched_loads) return 1;
  const ElfModule module{info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}};
  const Address dynamic = module.address_of(PT_DYNAMIC);
  if (dynamic == 0 || module.segment_at(reinterpret_cast<Address>(&patch_module), 1, PF_X) != nullptr) return 0;
  // A module is listed before it is relocated, but found by address only afterwards.
  if (dl_find_object found; _dl_find_object(reinterpret_cast<void*>(dynamic), &found) != 0) {
    pass.complete = false;
    return 0;
  }

  const Imports imports = imports_of(module);
  for (const auto table : imports.relocations) {
    for (const Elf64_Rela& relocation : table) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const Elf64_Sym& symbol = imports.symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx != SHN_UNDEF) continue;
      const std::string_view name = imports.names + symbol.st_name;
      for (const Hook& hook : all_hooks()) {
        if (name.starts_with(hook.name[0]) && name == hook.name) {
          patch_slot(module, module.bias + relocation.r_offset, hook, pass.install);
        }
      }
    }
  }
  return 0;
}

}  // namespace

void patch_modules() noexcept {
  stacktap_agent_has_patched = true;
  Pass pass{.install = true};
  dl_iterate_phdr(patch_module, &pass);
  if (pass.complete) patched_loads = pass.loads;
}

void unpatch_modules() noexcept {
  Pass pass{.install = false};
  dl_iterate_phdr(patch_module, &pass);
  patched_loads = 0;
  stacktap_agent_has_patched = false;
}

}  // namespace stacktap::agent

#include "agent/patch/got_patch.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "agent/glibc/modules.h"
#include "agent/patch/dynamic_tables.h"
#include "agent/patch/hook.h"
#include "agent/sample/kernel.h"
#include "agent/sample/loaded_module.h"
#include "core/arch/x86_64/code_patterns.h"

extern "C" {
[[gnu::visibility("default")]] bool stacktap_agent_has_patched = false;  // For the helper to read.
}

namespace stacktap::agent {
namespace {

using unwind::ElfModule;

/// `Hook::next` of a function that exists and is left alone.
constinit char not_hooked = 0;
constexpr void* kNotHooked = &not_hooked;

struct Pass {
  unsigned groups;
  bool complete = true;
  unsigned long long loads = 0;
};

/// The groups, and the loader's count of loads, when every module was last patched.
constinit Pass patched{0};
constinit unsigned event_groups = 0;
constinit Address allocator_module = 0;  ///< Its dynamic section, unless it is libc.

bool is_agent(const ElfModule& module) noexcept {
  return module.segment_at(reinterpret_cast<Address>(&is_agent), 1, PF_X) != nullptr;
}

/// A module is listed before it is relocated.
bool is_relocated(const ElfModule& module) noexcept { return agent::is_relocated(module.address_of(PT_DYNAMIC)); }

/// Binds the events' hooks as the loader would: to the first module that defines the name. `dlsym` would not do. It
/// gives a program's PLT stub for a function whose address the program takes, and allocates when it fails.
int bind_in_module(dl_phdr_info* info, std::size_t /*size*/, void* /*argument*/) noexcept {
  const ElfModule module{info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}};
  if (is_agent(module) || !is_relocated(module)) return 0;
  const DynamicTables tables(module);
  const bool is_libc = tables.find("gnu_get_libc_version") != nullptr;
  const bool is_allocator = hook_named("malloc").next == nullptr && tables.find("malloc") != nullptr;
  if (is_allocator && !is_libc) allocator_module = module.address_of(PT_DYNAMIC);
  for (Hook& hook : all_hooks()) {
    if (hook.group == kHostHooks || hook.next != nullptr) continue;
    void* const found = tables.find(hook.name);
    // Any other `operator new` gets its memory from a function that is hooked.
    const bool is_operator = std::string_view(hook.name).starts_with("_Z");
    if (found != nullptr) hook.next = is_operator && !is_allocator ? kNotHooked : found;
  }
  return is_libc ? 1 : 0;
}

/// Until its first call, a slot points at its own module's PLT, which calls the loader.
bool is_lazy_stub(const ElfModule& module, const void* code) noexcept {
  if (module.segment_at(reinterpret_cast<Address>(code), unwind::kLazyStubSize, PF_R | PF_X) == nullptr) return false;
  return unwind::starts_lazy_binding(static_cast<const std::uint8_t*>(code));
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

void patch_slot(const ElfModule& module, const Elf64_Rela& relocation, const Hook& hook, bool install) noexcept {
  const Address slot = module.bias + relocation.r_offset;
  if (slot % sizeof(void*) != 0 || module.segment_at(slot, sizeof(void*), PF_W) == nullptr) return;
  void* const now = std::atomic_ref(*reinterpret_cast<void**>(slot)).load();
  if (!install && now == hook.replacement) write_slot(module, slot, hook.next);
  if (!install || hook.next == nullptr || hook.next == kNotHooked) return;
  // A slot that is bound to something else is someone else's hook, or another version of the function.
  const bool unbound = ELF64_R_TYPE(relocation.r_info) == R_X86_64_JUMP_SLOT && is_lazy_stub(module, now);
  if (now == hook.next || unbound) write_slot(module, slot, hook.replacement);
}

int patch_module(dl_phdr_info* info, std::size_t /*size*/, void* argument) noexcept {
  Pass& pass = *static_cast<Pass*>(argument);
  pass.loads = info->dlpi_adds;
  if (pass.groups == patched.groups && pass.loads == patched.loads) return 1;
  const ElfModule module{info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}};
  if (module.address_of(PT_DYNAMIC) == 0 || is_agent(module)) return 0;
  if (!is_relocated(module)) {
    pass.complete = false;
    return 0;
  }

  // What an allocator gets for itself is counted when it hands it out.
  const bool is_allocator = module.address_of(PT_DYNAMIC) == allocator_module;
  const unsigned groups = pass.groups & ~(is_allocator ? unsigned{kAllocationHooks | kFreeHooks} : 0U);
  const DynamicTables tables(module);
  for (const auto table : tables.relocations()) {
    for (const Elf64_Rela& relocation : table) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64) continue;
      const Elf64_Sym& symbol = tables.symbol(ELF64_R_SYM(relocation.r_info));
      const char* name = tables.name_of(symbol);
      for (const Hook& hook : all_hooks()) {
        const bool applies = hook.group != kHostHooks || (symbol.st_shndx == SHN_UNDEF && !is_interposed());
        if (name[0] == hook.name[0] && applies && hook.replacement != nullptr &&
            __builtin_strcmp(name, hook.name) == 0) {
          patch_slot(module, relocation, hook, (groups & hook.group) != 0);
        }
      }
    }
  }
  return 0;
}

void patch_groups(unsigned groups) noexcept {
  if ((groups & ~unsigned{kHostHooks}) != 0 && hook_named("malloc").next == nullptr)
    dl_iterate_phdr(bind_in_module, nullptr);
  Pass pass{groups};
  dl_iterate_phdr(patch_module, &pass);
  patched = {groups, true, pass.complete ? pass.loads : 0};
  stacktap_agent_has_patched = (groups & kHostHooks) != 0;
}

}  // namespace

void patch_modules() noexcept { patch_groups(event_groups | (is_interposed() ? 0U : unsigned{kHostHooks})); }

void unpatch_modules() noexcept { patch_groups(0); }

void choose_event_hooks(unsigned groups) noexcept {
  if (std::exchange(event_groups, groups) != groups) patch_groups(groups | (patched.groups & kHostHooks));
}

bool has_built_in_allocator() noexcept {
  return allocator_module == reinterpret_cast<Address>(program_image.map->l_ld);
}

}  // namespace stacktap::agent

#include "agent/patch/hook.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker defines these.
extern "C" [[gnu::visibility("hidden")]] stacktap::agent::Hook __start_stacktap_hooks[], __stop_stacktap_hooks[];
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace stacktap::agent {
namespace {

const link_map* module_of(void* address) noexcept {
  dl_find_object found;
  return _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : nullptr;
}

/// A program that is not position-independent offers its own PLT stub as the address of a function that it imports.
bool is_program_stub(void* address) noexcept {
  const link_map* module = module_of(address);
  if (module == nullptr || module->l_prev != nullptr) return false;
  Dl_info info;
  void* symbol = nullptr;
  return dladdr1(address, &info, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr ||
         static_cast<Elf64_Sym*>(symbol)->st_shndx == SHN_UNDEF;
}

}  // namespace

std::span<Hook> all_hooks() noexcept { return {&__start_stacktap_hooks[0], &__stop_stacktap_hooks[0]}; }

Hook& hook_named(std::string_view name) noexcept { return *std::ranges::find(all_hooks(), name, &Hook::name); }

bool is_interposed() noexcept {
  static constinit std::atomic<int> interposed = -1;
  if (interposed < 0) {
    const link_map* libc = module_of(dlvsym(RTLD_DEFAULT, "gnu_get_libc_version", "GLIBC_2.2.5"));
    const link_map* module = module_of(reinterpret_cast<void*>(&is_interposed));
    while (module != nullptr && module != libc) module = module->l_next;
    interposed = module != nullptr ? 1 : 0;
  }
  return interposed != 0;
}

void* resolve(Hook& hook) noexcept {
  if (hook.group != kHostHooks) return nullptr;  // Bound when they are first patched in.
  void* next = is_interposed() ? nullptr : dlsym(RTLD_DEFAULT, hook.name);
  if (next == nullptr || is_program_stub(next)) next = dlsym(RTLD_NEXT, hook.name);
  hook.next = next;
  return next;
}

}  // namespace stacktap::agent

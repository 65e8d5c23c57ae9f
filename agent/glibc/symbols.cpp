#include "agent/glibc/symbols.h"

#include <dlfcn.h>

#include <atomic>

#include "agent/glibc/dynamic_section.h"
#include "agent/glibc/namespaces.h"

namespace stacktap::agent {
namespace {

// The search ends at glibc, which defines every name that is asked for. The modules before libc are never unloaded, so
// the list can be followed that far while other threads change it.
constinit std::atomic<const link_map*> known_libc = nullptr;
constinit std::atomic<const link_map*> known_thread_library = nullptr;
constinit std::atomic<const link_map*> known_loading_library = nullptr;

/// libc if it defines `symbol`. Before 2.34 that was in `file`, which this loads if need be.
const link_map* part_of_glibc(std::atomic<const link_map*>& known, const char* symbol, const char* file) noexcept {
  if (const link_map* part = known) return part;
  const DynamicSection libc(libc_module());
  if (libc.find(symbol) != nullptr) return known = &libc_module();
  constexpr unsigned kAsDlopen = 0x8000'0000;  // __RTLD_DLOPEN
  const auto open = reinterpret_cast<const link_map* (*)(const char*, unsigned)>(libc.find("__libc_dlopen_mode"));
  return known = open != nullptr ? open(file, RTLD_NOW | kAsDlopen) : nullptr;
}

/// The vDSO is listed, but not searched. It alone has a name without a slash.
bool is_searched(const link_map& module) noexcept {
  const char* letter = module.l_name;
  while (*letter != '\0' && *letter != '/') ++letter;
  return *letter == '/' || letter == module.l_name || module.l_prev != _r_debug.r_map;
}

const link_map* interposed_agent() noexcept {
  const link_map* module = &libc_module();
  while (module != nullptr && module->l_ld != &_DYNAMIC[0]) module = module->l_prev;
  return module;
}

void* search_from(const link_map* module, const char* name) noexcept {
  for (const link_map* libc = &libc_module(); module != libc; module = module->l_next) {
    if (void* found = DynamicSection(*module).find(name); found != nullptr && is_searched(*module)) return found;
  }
  return find_in_glibc(name);
}

}  // namespace

const link_map& libc_module() noexcept {
  if (const link_map* known = known_libc) return *known;
  const link_map* module = _r_debug.r_map;
  while (!is_libc(*module)) module = module->l_next;
  return *(known_libc = module);
}

const link_map* thread_library() noexcept {
  return part_of_glibc(known_thread_library, "pthread_create", "libpthread.so.0");
}

void* find_in_glibc(const char* name) noexcept {
  const auto find_in = [name](const link_map* part) {
    return part != nullptr ? DynamicSection(*part).find(name) : nullptr;
  };
  if (void* found = find_in(&libc_module())) return found;
  if (void* found = find_in(thread_library())) return found;
  return find_in(part_of_glibc(known_loading_library, "dlclose", "libdl.so.2"));
}

void* find_symbol(const char* name) noexcept { return search_from(_r_debug.r_map, name); }

void* find_next_symbol(const char* name) noexcept {
  const link_map* agent = interposed_agent();
  return search_from(agent != nullptr ? agent->l_next : _r_debug.r_map, name);
}

bool is_interposed() noexcept { return interposed_agent() != nullptr; }

}  // namespace stacktap::agent

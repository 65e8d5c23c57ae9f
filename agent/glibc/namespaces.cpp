#include "agent/glibc/namespaces.h"

#include <array>
#include <span>
#include <string_view>

#include "agent/glibc/dynamic_section.h"
#include "agent/glibc/modules.h"

namespace stacktap::agent {
namespace {

/// `struct r_debug_extended`, since 2.35.
struct DebugRecord {
  r_debug base;
  const DebugRecord* next;
};

/// `struct r_scope_elem`: the modules that one `dlopen` brought in, or a namespace's global ones.
struct Scope {
  const link_map* const* modules;
  unsigned count;
};

/// The fields of a `link_map` from `l_scope_mem` to `l_local_scope`.
struct ScopeFields {
  std::array<const Scope*, 4> first_scopes;
  std::size_t capacity;
  const Scope* const* scopes;  ///< Moves to the heap when a fourth is added.
  const Scope* own;
};

/// Their place differs between versions. In the program's own `link_map` they are known by their values.
const ScopeFields* scopes_of(const link_map& module) noexcept {
  constexpr std::size_t kFarthest = 1088;
  static constinit std::size_t offset = 0;
  const auto fields = [](const link_map* map) {
    return reinterpret_cast<const ScopeFields*>(reinterpret_cast<Address>(map) + offset);
  };
  for (; offset < kFarthest; offset += sizeof(void*)) {
    const ScopeFields& program = *fields(_r_debug.r_map);
    if (program.scopes == program.first_scopes.data() && program.capacity == program.first_scopes.size()) {
      return fields(&module);
    }
  }
  return nullptr;
}

/// Before 2.34.
bool is_split_from_libc(const link_map& module) noexcept {
  const std::string_view path = module.l_name;
  return path.ends_with("/libpthread.so.0") || path.ends_with("/libdl.so.2");
}

/// Another thread may be growing the global scope, so this follows the list of modules instead. The two agree as far as
/// libc, and only glibc's other parts are believed after that.
void* find_in_global_scope(const link_map& first, const char* name, std::uint32_t version) noexcept {
  bool past_libc = false;
  for (const link_map* module = &first; module != nullptr; module = module->l_next) {
    if (past_libc && !is_split_from_libc(*module)) continue;
    if (void* found = DynamicSection(*module).find(name, version)) return found;
    past_libc = past_libc || is_libc(*module);
  }
  return nullptr;
}

bool precedes_libc(const link_map& first, const link_map* module) noexcept {
  for (const link_map* other = &first; other != module; other = other->l_next) {
    if (is_libc(*other)) return false;
  }
  return true;
}

}  // namespace

const link_map* first_module_of_namespace(std::size_t index) noexcept {
  if (index == 0) return _r_debug.r_map;
  if (glibc.find_object == nullptr) return first_listed_module(index);
  // The loader's own: a program that refers to `_r_debug` has a copy, which does not change.
  static constinit const DebugRecord* program = nullptr;
  if (const link_map* loader = program == nullptr ? find_module(_r_debug.r_ldbase).map : nullptr) {
    program = static_cast<const DebugRecord*>(DynamicSection(*loader).find("_r_debug"));
  }
  const DebugRecord* record = program;
  for (; record != nullptr && index > 0; --index) record = record->next;
  return record != nullptr ? record->base.r_map : nullptr;
}

bool is_libc(const link_map& module) noexcept {
  const DynamicSection section(module);
  return section.find("_IO_list_all") != nullptr && section.find("gnu_get_libc_version") != nullptr;
}

void* predict_binding(const link_map& first, const link_map& module, const char* name, std::uint32_t version) noexcept {
  const ScopeFields* fields = scopes_of(module);
  if (fields == nullptr) return precedes_libc(first, &module) ? find_in_global_scope(first, name, version) : nullptr;
  for (const Scope* scope : fields->first_scopes) {
    if (scope == scopes_of(first)->own) return find_in_global_scope(first, name, version);
    // RTLD_DEEPBIND and DT_SYMBOLIC put another scope first.
    if (scope == nullptr || fields->scopes != fields->first_scopes.data()) break;
    for (const link_map* candidate : std::span(scope->modules, scope->count)) {
      if (void* found = DynamicSection(*candidate).find(name, version)) return found;
    }
  }
  return nullptr;
}

}  // namespace stacktap::agent

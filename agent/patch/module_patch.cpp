#include "agent/patch/module_patch.h"

#include <algorithm>

#include "agent/glibc/modules.h"
#include "agent/glibc/namespaces.h"
#include "agent/patch/address_slots.h"
#include "agent/patch/imports.h"
#include "agent/patch/misses.h"
#include "agent/patch/slot_writes.h"
#include "agent/sample/loaded_module.h"
#include "core/arch/native/code_patterns.h"
#include "core/protocol/preload_environment.h"

namespace stacktap::agent {
namespace {

/// An audit library may change any binding.
bool is_audited() noexcept {
  const DynamicSection program(*program_image.map);
  return value_in(environ, "LD_AUDIT") != nullptr || program.value(DT_AUDIT) != 0 || program.value(DT_DEPAUDIT) != 0;
}

bool is_operator(const Hook& hook) noexcept { return hook.name[0] == '_' && hook.name[1] == 'Z'; }

/// Anything but the exported function is someone else's hook, an older version, or a stub in the program's PLT, whose
/// own slot is hooked. An `operator new` that is not an allocator's gets its memory from a function that is hooked.
bool is_worth_hooking(const Hook& hook, void* function) noexcept {
  if (hook.group == kHostHooks) return function == hook.copies.front().next;
  const link_map* module = find_module(reinterpret_cast<Address>(function)).map;
  return module != nullptr && DynamicSection(*module).find(hook.name) == function &&
         (!is_operator(hook) || DynamicSection(*module).find("malloc") != nullptr);
}

class ModulePatch {
 public:
  ModulePatch(const link_map& first, const link_map& module, const unwind::ElfModule& elf) noexcept
      : first_(first), module_(module), elf_(elf), is_libc_(is_libc(module)) {}

  void remove(unsigned groups) noexcept {
    for_each_slot(groups, [&](const Import& import, void* value) {
      if (import.kind == kDataWord) return;
      if (const Hook::Copy* copy = installed_copy(import.hook, value)) {
        queue_slot_write({import.slot, value, copy->next, nullptr});
      } else if (is_bypassed(elf_, import.slot)) {
        set_aside({.slot = import.slot});
      }
    });
    unhook_bypassed_slots(elf_, take_set_aside());
  }

  void install(unsigned groups) noexcept {
    // What an allocator gets for itself is counted when it hands it out.
    void* const allocator = (groups & kAllocationHooks) != 0 ? DynamicSection(module_).find("malloc") : nullptr;
    if (allocator != nullptr && !is_libc_ && predict_binding(first_, module_, "malloc") == allocator) {
      groups &= ~unsigned{kAllocationHooks | kFreeHooks};
      if (&module_ == &first_ || predict_binding(first_, first_, "malloc") != allocator) {
        note_miss(store::Notice::built_in_allocator, reinterpret_cast<Address>(allocator), hook_named("malloc"));
      }
    }
    for_each_slot(groups, [&](const Import& import, void* value) { install(import, value); });
    hook_address_slots(elf_, take_set_aside());
  }

 private:
  template <class Visit>
  void for_each_slot(unsigned groups, Visit visit) const noexcept {
    if (groups == 0) return;
    for_each_import(module_, groups, [&](const Import& import) {
      if (import.slot % sizeof(void*) != 0 || !is_readable(import.slot)) return;
      visit(import, std::atomic_ref(*reinterpret_cast<void**>(import.slot)).load());
    });
  }

  static const Hook::Copy* installed_copy(const Hook& hook, void* value) noexcept {
    const auto* copy = std::ranges::find(hook.copies, value, &Hook::Copy::replacement);
    return value != nullptr && copy != hook.copies.end() ? copy : nullptr;
  }

  /// Until its first call, a slot points at its own module's PLT, which calls the loader.
  [[nodiscard]] bool is_unbound(const Import& import, void* value) const noexcept {
    const auto code = reinterpret_cast<Address>(value);
    return import.kind == kCallSlot && elf_.segment_at(code, unwind::kLazyStubSize, PF_X) != nullptr &&
           is_readable(code) && unwind::starts_lazy_binding(static_cast<const std::uint8_t*>(value)) &&
           !(import.is_own && DynamicSection(module_).find(import.hook.name) == value);
  }

  void install(const Import& import, void* value) noexcept {
    Hook& hook = import.hook;
    if (installed_copy(hook, value) != nullptr || (hook.group == kHostHooks && import.is_own)) return;
    void* function = value;
    if (is_unbound(import, value)) {
      const std::uint32_t version = DynamicSection(module_).version_of(import.symbol);
      function =
          is_audited_ && hook.group != kHostHooks ? nullptr : predict_binding(first_, module_, hook.name, version);
      if (function == nullptr && !is_operator(hook)) note_miss(store::Notice::calls_not_hooked, import.slot, hook);
    }
    if (function == nullptr || !is_worth_hooking(hook, function)) return;
    if (import.kind == kDataWord) return note_miss(store::Notice::address_taken, import.slot, hook);
    const Hook::Copy* copy = copy_for(hook, function);
    if (copy == nullptr) return note_miss(store::Notice::calls_not_hooked, import.slot, hook);
    // libc passes the addresses of `malloc` and `free` to its own functions only, and never compares them.
    if (import.kind == kCallSlot || is_libc_) return queue_slot_write({import.slot, value, copy->replacement, &hook});
    if (!is_bypassed(elf_, import.slot)) set_aside({import.slot, &hook, copy});
  }

  /// Address slots wait, so that the code is read once for them all.
  void set_aside(const AddressSlot& slot) noexcept {
    if (set_aside_count_ < set_aside_.size()) set_aside_[set_aside_count_++] = slot;
  }
  std::span<AddressSlot> take_set_aside() noexcept { return {set_aside_.data(), std::exchange(set_aside_count_, 0)}; }

  static inline constinit std::array<AddressSlot, 192> set_aside_{};  // More than there are hooks.
  std::size_t set_aside_count_ = 0;
  const link_map& first_;
  const link_map& module_;
  const unwind::ElfModule& elf_;
  const bool is_libc_;
  const bool is_audited_ = is_audited();
};

}  // namespace

void patch_module(const link_map& first, const link_map& module, unsigned wanted, unsigned unwanted) noexcept {
  const auto loaded = LoadedModule::at(reinterpret_cast<Address>(module.l_ld));
  if (!loaded || module.l_ld == &_DYNAMIC[0]) return;
  ModulePatch patch(first, module, loaded->elf());
  patch.remove(unwanted);
  patch.install(wanted);
}

}  // namespace stacktap::agent

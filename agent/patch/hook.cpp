#include "agent/patch/hook.h"

#include <algorithm>

#include "agent/glibc/modules.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker defines these.
extern "C" [[gnu::visibility("hidden")]] stacktap::agent::Hook __start_stacktap_hooks[], __stop_stacktap_hooks[];
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace stacktap::agent {

std::span<Hook> all_hooks() noexcept { return {&__start_stacktap_hooks[0], &__stop_stacktap_hooks[0]}; }

Hook& hook_named(std::string_view name) noexcept { return *std::ranges::find(all_hooks(), name, &Hook::name); }

void* resolve(Hook& hook) noexcept {
  if (hook.group != kHostHooks) return nullptr;  // Bound when they are first patched in.
  void* next = find_next_symbol(hook.name);
  hook.copies.front().next = next;
  return next;
}

const Hook::Copy* copy_for(Hook& hook, void* function) noexcept {
  for (const Hook::Copy& copy : hook.copies) {
    if (copy.next == function) return &copy;
  }
  // A copy whose function has been unloaded is free again.
  for (Hook::Copy& copy : std::span(hook.copies).subspan(kGlibcCopy + 1)) {
    if (copy.replacement == nullptr || find_module(reinterpret_cast<Address>(copy.next.load())).map != nullptr)
      continue;
    copy.next = function;
    return &copy;
  }
  return nullptr;
}

}  // namespace stacktap::agent

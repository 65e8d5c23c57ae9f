// The one list of hooks. A preloaded agent interposes them as symbols; an injected one patches them into each GOT.
#pragma once

#include <atomic>
#include <span>

namespace stacktap::agent {

struct Hook {
  const char* name;
  void* replacement;
  std::atomic<void*> next;  ///< What the program would have called.
};

[[nodiscard]] std::span<Hook> all_hooks() noexcept;

/// Whether the agent comes before libc in the loader's search order, so that the hooks are called by name.
[[nodiscard]] bool is_interposed() noexcept;

/// Sets and returns `hook.next`. Not async-signal-safe, so start-up does it for every hook.
void* resolve(Hook& hook) noexcept;

template <class Function>
[[gnu::always_inline]] inline Function* next_of(Hook& hook) noexcept {
  void* next = hook.next.load(std::memory_order_relaxed);
  return reinterpret_cast<Function*>(next != nullptr ? next : resolve(hook));
}

}  // namespace stacktap::agent

/// Begins the definition of a hook, exports it as `name`, and adds it to the list, which is a section of the library.
#define STACKTAP_HOOK(Result, name, parameters)                                                     \
  extern "C" Result hook_##name parameters;                                                         \
  asm(".globl " #name "\n.type " #name ", @function\n.set " #name ", hook_" #name);                 \
  [[gnu::used, gnu::retain, gnu::section("stacktap_hooks"), gnu::aligned(8)]] Hook entry_of_##name{ \
      #name, reinterpret_cast<void*>(&hook_##name), nullptr};                                       \
  extern "C" [[gnu::used]] Result hook_##name parameters

/// The function that the hook `name` stands in for. Use it after the hook's own definition has begun.
#define STACKTAP_NEXT(name) next_of<decltype(hook_##name)>(entry_of_##name)

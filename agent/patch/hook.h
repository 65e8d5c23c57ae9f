// The one list of hooks. A preloaded agent interposes them as symbols; an injected one patches them into each GOT.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "agent/glibc/symbols.h"

namespace stacktap::agent {

/// The host's hooks are always in force. The others are patched in for the events that need them, preloaded or not, so
/// that no other profile pays for them.
enum HookGroup : std::uint8_t {
  kHostHooks = 1U << 0U,
  kAllocationHooks = 1U << 1U,
  kFreeHooks = 1U << 2U,
  kLockHooks = 1U << 3U,
  kLoaderHooks = 1U << 4U,
};

struct Hook {
  const char* name;
  HookGroup group;
  void* replacement;        ///< Null for a function that is only looked up.
  std::atomic<void*> next;  ///< What the program would have called.
};

[[nodiscard]] std::span<Hook> all_hooks() noexcept;

/// `name` must be in the list.
[[nodiscard]] Hook& hook_named(std::string_view name) noexcept;

/// Sets and returns `hook.next`. Not async-signal-safe, so start-up does it for every hook.
void* resolve(Hook& hook) noexcept;

template <class Function>
[[gnu::always_inline]] inline Function* next_of(Hook& hook) noexcept {
  void* next = hook.next.load(std::memory_order_relaxed);
  return reinterpret_cast<Function*>(next != nullptr ? next : resolve(hook));
}

}  // namespace stacktap::agent

/// Adds a function to the list, which is a section of the library.
#define STACKTAP_LIST(name, group, replacement)                                                      \
  [[gnu::used, gnu::retain, gnu::section("stacktap_hooks"), gnu::aligned(8)]] Hook entry_of_##name { \
#name, group, replacement, nullptr                                                               \
  }

/// Begins the definition of a hook.
#define STACKTAP_EVENT_HOOK(group, Result, name, parameters)         \
  extern "C" Result hook_##name parameters;                          \
  STACKTAP_LIST(name, group, reinterpret_cast<void*>(&hook_##name)); \
  extern "C" [[gnu::used]] Result hook_##name parameters

/// Begins the definition of one of the host's hooks, and exports it as `name`.
#define STACKTAP_HOOK(Result, name, parameters)                                     \
  asm(".globl " #name "\n.type " #name ", @function\n.set " #name ", hook_" #name); \
  STACKTAP_EVENT_HOOK(kHostHooks, Result, name, parameters)

/// The function that the hook `name` stands in for. Use it after the hook's own definition has begun.
#define STACKTAP_NEXT(name) next_of<decltype(hook_##name)>(entry_of_##name)

/// The same for an event's hook, which is never called before that is known.
#define STACKTAP_BOUND(name) \
  reinterpret_cast<decltype(&hook_##name)>(entry_of_##name.next.load(std::memory_order_relaxed))

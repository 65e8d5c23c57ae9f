// The one list of hooks. A preloaded agent interposes them as symbols; an injected one patches them into each GOT.
#pragma once

#include <array>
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
  kJumpHooks = 1U << 5U,
};

/// A process can have several functions of one name, through RTLD_DEEPBIND or `dlmopen`. So an event's hook is compiled
/// this many times, and each copy forwards to one of them. The first copy is for the program's own glibc.
inline constexpr std::size_t kHookCopies = 5;
inline constexpr std::size_t kGlibcCopy = 0;

struct Hook {
  struct Copy {
    void* replacement;        ///< Null for a function that is only looked up, and for a copy that does not exist.
    std::atomic<void*> next;  ///< What the program would have called.
  };
  const char* name;
  HookGroup group;
  std::array<Copy, kHookCopies> copies;
};

[[nodiscard]] std::span<Hook> all_hooks() noexcept;

/// `name` must be in the list.
[[nodiscard]] Hook& hook_named(std::string_view name) noexcept;

/// Sets and returns what one of the host's hooks forwards to. Not async-signal-safe, so start-up does it for each.
void* resolve(Hook& hook) noexcept;

/// The copy of `hook` that forwards to `function`; null if none is left. Hold `lifecycle_lock` and a loader's lock.
[[nodiscard]] const Hook::Copy* copy_for(Hook& hook, void* function) noexcept;

template <class Function>
[[gnu::always_inline]] inline Function* next_of(Hook& hook) noexcept {
  void* next = hook.copies.front().next.load(std::memory_order_relaxed);
  return reinterpret_cast<Function*>(next != nullptr ? next : resolve(hook));
}

/// A caller gets here by a plain load of a patched slot, and a jump does not order the loads after it. Without the
/// fence, which is no instruction on x86-64, a hook could find `next` as it was before the patch.
[[gnu::always_inline]] inline void* bound_function(const Hook::Copy& copy) noexcept {
  std::atomic_thread_fence(std::memory_order_acquire);
  return copy.next.load(std::memory_order_relaxed);
}

}  // namespace stacktap::agent

/// Adds a function to the list, which is a section of the library.
#define STACKTAP_LIST(name, group, ...)                                                              \
  [[gnu::used, gnu::retain, gnu::section("stacktap_hooks"), gnu::aligned(8)]] Hook entry_of_##name { \
#name, group, {                                                                                  \
      { __VA_ARGS__ }                                                                                \
    }                                                                                                \
  }
#define STACKTAP_COPY(function) \
  { reinterpret_cast<void*>(&(function)), nullptr }

/// Begins the definition of an event's hook, a template of `Copy`.
#define STACKTAP_EVENT_HOOK(group, Result, name, parameters)                                                  \
  template <std::size_t Copy>                                                                                 \
  Result hook_##name parameters;                                                                              \
  STACKTAP_LIST(name, group, STACKTAP_COPY(hook_##name<0>), STACKTAP_COPY(hook_##name<1>),                    \
                STACKTAP_COPY(hook_##name<2>), STACKTAP_COPY(hook_##name<3>), STACKTAP_COPY(hook_##name<4>)); \
  template <std::size_t Copy>                                                                                 \
  Result hook_##name parameters

/// The function that this copy of an event's hook stands in for.
#define STACKTAP_BOUND(name) \
  reinterpret_cast<decltype(&hook_##name<Copy>)>(bound_function(entry_of_##name.copies[Copy]))

#define STACKTAP_HOST_HOOK(symbol, Result, name, parameters)                           \
  asm(".globl " symbol "\n.type " symbol ", @function\n.set " symbol ", hook_" #name); \
  extern "C" Result hook_##name parameters;                                            \
  STACKTAP_LIST(name, kHostHooks, STACKTAP_COPY(hook_##name));                         \
  extern "C" [[gnu::used]] Result hook_##name parameters

/// Begins the definition of one of the host's hooks, and exports it as `name`.
#define STACKTAP_HOOK(Result, name, parameters) STACKTAP_HOST_HOOK(#name, Result, name, parameters)

/// The same for a function that an older glibc lacks. Only a program that was linked against `version` gets it, so one
/// that probes for the function learns the truth. agent/versions.map lists the versions.
#define STACKTAP_NEWER_HOOK(version, Result, name, parameters) \
  asm(".symver stacktap_newer_" #name ", " #name "@" version); \
  STACKTAP_HOST_HOOK("stacktap_newer_" #name, Result, name, parameters)

/// The same for a function whose behaviour changed in `version`. A program that was linked earlier keeps the old one.
#define STACKTAP_CHANGED_HOOK(version, ...) STACKTAP_NEWER_HOOK("@" version, __VA_ARGS__)

/// The function that the hook `name` stands in for. Use it after the hook's own definition has begun.
#define STACKTAP_NEXT(name) next_of<decltype(hook_##name)>(entry_of_##name)

// The CPythons in this process, and the calling thread's state in one. Async-signal-safe.
#pragma once

#include "agent/sample/loaded_module.h"
#include "agent/sample/own_heap.h"
#include "core/runtimes/python/build.h"

namespace stacktap::agent {

struct LoadedPython {
  unwind::CodeRange module;
  runtimes::python::Build build;
  std::atomic<std::uint32_t> tag = 0;  ///< Its module's in the rule cache. Set last.
  /// The `pthread_key_t` under which a thread's state was last found, plus 1.
  std::atomic<std::uint32_t> state_key = 0;

  [[nodiscard]] bool has_frame(Address address, std::uint32_t frame_tag) const noexcept {
    return module.contains(address) && frame_tag == tag.load(std::memory_order_acquire);
  }
};

/// The latest known build that a walk has met. Null in a native program, for good.
inline constinit std::atomic<LoadedPython*> loaded_python = nullptr;

/// Call it before a rule of `module` goes into the cache under `tag`. It costs other modules one look-up of a symbol.
void look_for_python(LoadedModule& module, std::uint32_t tag, const Session& session) noexcept;

/// The state with which the calling thread, which glibc started, is running Python code; 0 if it is running none.
[[nodiscard]] Address own_python_state(LoadedPython& loaded, OwnHeap& heap) noexcept;

}  // namespace stacktap::agent

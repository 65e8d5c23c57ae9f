// CPython's lists of interpreters and of their threads. It never allocates or waits.
#pragma once

#include "core/runtimes/python/objects.h"

namespace stacktap::runtimes::python {

/// Calls `visit(state)` for each thread state of each interpreter, newest first, until it returns true. Returns that
/// state, or 0. Other threads may be changing the lists.
template <class Visit>
Address find_thread_state(const Build& build, Heap auto& heap, Visit visit) {
  constexpr int kMostSteps = 1 << 16;
  const Layout& at = build.layout;
  int steps = 0;
  for (Address interpreter = value_at(heap, build.runtime + at.runtime_interpreters);
       interpreter != 0 && ++steps < kMostSteps; interpreter = value_at(heap, interpreter + at.interpreter_next)) {
    for (Address state = value_at(heap, interpreter + at.interpreter_threads); state != 0 && ++steps < kMostSteps;
         state = value_at(heap, state + at.thread_next)) {
      if (visit(state)) return state;
    }
  }
  return 0;
}

/// Whether the thread of `state` is running Python code with it.
[[nodiscard]] bool has_frames(const Build& build, Heap auto& heap, Address state) {
  const Layout& at = build.layout;
  const Address innermost = value_at(heap, state + at.thread_frame);
  return innermost != 0 &&
         (at.cframe_previous == Layout::kAbsent || value_at(heap, innermost + at.cframe_previous) != 0);
}

/// Once a thread has begun to finalize the runtime, it frees the states and frames of the others, which may still run.
[[nodiscard]] bool is_abandoned(const Build& build, Heap auto& heap, Address state) {
  const Bytes word = heap.held(build.runtime + build.layout.runtime_finalizing, unwind::kWord);
  return word == nullptr || (field(word, 0) != 0 && field(word, 0) != state);
}

}  // namespace stacktap::runtimes::python

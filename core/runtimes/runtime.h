// The seam for a language whose code has tables of its own, or that switches stacks.
#pragma once

#include <optional>

#include "core/unwind/cfi.h"

namespace stacktap::runtimes {

using unwind::Address;

/// A step that plain rules cannot take.
struct Step {
  unwind::FrameRule rule;  ///< Of the kind `runtime`, as `rule_at` gave it.
  bool interrupted = false;
  Address callee = 0;  ///< An address in the frame that this one called; 0 for a leaf.
  const unwind::Registers& leaf;
  unwind::Memory& stack;  ///< Fails for what it does not hold: a copy has neither the heap nor other stacks.

  /// Set by a step from native code back to its caller: the function that the caller's frame says it called.
  Address native_function = 0;
};

/// What a runtime knows of one module of one process. It reads memory only through the readers that it is given, and
/// never allocates or waits, so that the signal handler, the recorder and a test can all use it.
class Runtime {
 public:
  /// nullopt for code that is not the runtime's. It depends on the address alone, so it may be kept.
  /// Where a rule restores the frame pointer, the frame is in the chain of frame pointers.
  [[nodiscard]] virtual std::optional<unwind::FrameRule> rule_at(Address address) = 0;

  /// Moves `frame` to its caller, perhaps on another stack.
  [[nodiscard]] virtual unwind::Outcome step(Step& step, unwind::Frame& frame) = 0;

 protected:
  ~Runtime() = default;
};

}  // namespace stacktap::runtimes

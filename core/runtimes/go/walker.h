// Walks Go frames by their sizes, and from the stack of a thread or of C code back to the goroutine's.
#pragma once

#include "core/runtimes/go/table.h"
#include "core/runtimes/runtime.h"

namespace stacktap::runtimes::go {

class Walker final : public Runtime {
 public:
  /// `memory` holds the module, and outlives this.
  Walker(const TableLayout& layout, unwind::Memory& memory) noexcept : table_(layout, memory) {}

  [[nodiscard]] std::optional<unwind::FrameRule> rule_at(Address address) override;
  [[nodiscard]] unwind::Outcome step(Step& step, unwind::Frame& frame) override;

 private:
  struct CallSite {
    Address returns_to = 0;
    bool passes_closure = false;
  };

  [[nodiscard]] Address function_called_before(Address returns_to);
  [[nodiscard]] CallSite find_call(const std::optional<Function>& caller, Address callee, Address closure);
  [[nodiscard]] bool step_if_not_switched(const Step& step, unwind::Frame& frame);
  [[nodiscard]] bool step_by_frame_pointer(const Step& step, unwind::Frame& frame);
  [[nodiscard]] bool step_out_of_c(Step& step, unwind::Frame& frame);
  [[nodiscard]] bool step_to_growing_goroutine(const Step& step, unwind::Frame& frame);

  Table table_;
};

}  // namespace stacktap::runtimes::go

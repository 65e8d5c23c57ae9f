// The blocks that earlier parts allocated and have not freed.
#pragma once

#include "record/period/carry_over.h"
#include "record/sources/source.h"

namespace stacktap {

class LiveBlocks final : public Source {
 public:
  explicit LiveBlocks(const Targets& targets) : store_(targets.store) {}

  void enter_part(const store::Store& closed, std::optional<std::uint64_t> /*period_end*/) override {
    CarryOver(closed, store_).live_blocks();
  }

 private:
  const store::Store& store_;
};

}  // namespace stacktap

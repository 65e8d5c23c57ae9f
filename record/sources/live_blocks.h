// The blocks that earlier periods allocated and have not freed.
#pragma once

#include "record/period/carry_over.h"
#include "record/sources/source.h"

namespace stacktap {

class LiveBlocks final : public Source {
 public:
  explicit LiveBlocks(const Targets& targets) : store_(targets.store) {}

  void enter_period(const store::Store& closed, std::uint64_t /*time*/) override { carry_live_blocks(closed, store_); }

 private:
  const store::Store& store_;
};

}  // namespace stacktap

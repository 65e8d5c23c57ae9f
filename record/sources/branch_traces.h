// The traces of `-e trace`, drained from the store's ring; and the look for a debugger that each of them needs.
#pragma once

#include <deque>

#include "record/sources/source.h"

namespace stacktap {

class BranchTraces final : public Source {
 public:
  explicit BranchTraces(Targets& targets) : targets_(targets) {}

  void update() override;
  std::uint64_t sample() override;
  void catch_up() override { carry_stragglers(); }
  void fill(SnapshotBuilder& part) override;
  void forget_part() override;
  void forget_period(std::uint64_t /*time*/) override { cpu_time_ = earlier_traces_ = 0; }

 private:
  void drain();
  void carry_stragglers();
  void look_for_debuggers();

  Targets& targets_;
  store::Ring<store::TraceRecord>::Cursor cursor_;
  std::deque<store::TraceRecord> traces_;
  std::size_t current_ = 0;  ///< So many of the first are known to be of the current part.
  std::uint64_t dropped_ = 0;
  std::uint64_t cpu_time_ = 0;        ///< Of the period.
  std::uint64_t earlier_traces_ = 0;  ///< In the period's closed parts.
  std::uint64_t next_look_ = 0;
  std::size_t processes_known_ = 0;
};

}  // namespace stacktap

// Notices deadlocks under any event. It looks all along, since a program that hangs is often ended before its profile
// is. Nothing here signals or stops a thread.
#pragma once

#include "record/period/placed_wait.h"
#include "record/sources/source.h"
#include "record/waits/deadlocks.h"

namespace stacktap {

class DeadlockWatch final : public Source {
 public:
  explicit DeadlockWatch(Targets& targets);

  void update() override;
  void catch_up() override;
  void fill(SnapshotBuilder& part) override;
  void forget_period(std::uint64_t time) override;

 private:
  /// One look at every thread, and a second at those that seem stuck.
  struct Search {
    WaitFinder finder;
    std::vector<ThreadId> due;
    WaitGraph graph;
    std::uint64_t looked_at = 0;
    std::uint64_t cpu = 0;  ///< What it has cost.
  };

  void begin_search(bool includes_other_processes);
  void look(std::size_t most_threads);
  void end_search();

  Targets& targets_;
  std::optional<Search> search_;
  std::uint64_t next_search_;
  std::uint64_t cpu_at_search_ = 0;  ///< What the targets had used when the last search began.
  bool has_searched_ = false;
  std::vector<PlacedWait> stuck_;
  bool was_missed_ = false;  ///< The last search did not find them.
};

}  // namespace stacktap

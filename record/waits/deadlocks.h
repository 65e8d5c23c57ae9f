// Finds the threads that can never go on: those that wait for each other in a cycle, and those whose holder has ended.
#pragma once

#include <map>
#include <set>

#include "record/system/clock.h"
#include "record/waits/wait_finder.h"

namespace stacktap {

/// Who waits for whom. Threads are looked at one after another, so a cycle in one graph may never have existed.
class WaitGraph {
 public:
  /// Also looks at whoever the thread waits for, and so on.
  void add(const ThreadLook& look, WaitFinder& finder);

  [[nodiscard]] bool has_suspects() const { return !stuck_threads().empty(); }

  /// Looks again, which should be `kBetweenLooks` after the first time. Returns the threads that are still in the same
  /// waits, and were in them all at one moment. The holder of each in a cycle is the next.
  [[nodiscard]] std::vector<ThreadLook> confirm() const;

  /// A thread that is not meant to unlock another's mutex, or that a signal will rescue, usually does so sooner.
  static constexpr std::uint64_t kBetweenLooks = 50 * kMillisecond;

 private:
  struct Node {
    ThreadLook look;
    std::vector<ThreadId> releasers;  ///< Any of them could end its wait. Empty if the wait may end otherwise.
    std::uint64_t turns = 0;          ///< Its own, and those of the passive threads of the processes that it waits for.
  };
  struct HoldingProcess {
    std::vector<ThreadId> active_threads;
    std::uint64_t passive_turns = 0;
  };

  [[nodiscard]] const HoldingProcess& look_at_process(pid_t pid, WaitFinder& finder);
  void find_releasers(Node& node, WaitFinder& finder);
  [[nodiscard]] std::set<ThreadId> stuck_threads() const;
  [[nodiscard]] WaitGraph look_again(WaitFinder& finder) const;
  void keep_unchanged(const WaitGraph& before, bool may_have_run);
  [[nodiscard]] std::vector<ThreadLook> cycles_and_orphans() const;

  std::map<ThreadId, Node> nodes_;
  std::map<pid_t, HoldingProcess> processes_;
};

}  // namespace stacktap

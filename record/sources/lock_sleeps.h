// The part of sampling sleepers that is about locks: the waits of `lock` that no hook sees, and the holders in `wall`.
#pragma once

#include <set>

#include "record/period/snapshot_builder.h"
#include "record/waits/wait_finder.h"

namespace stacktap {

class LockSleeps {
 public:
  explicit LockSleeps(Targets& targets) : targets_(targets) {}

  /// As `OutsideStacks::find_sleep`. It also sets the sleep's `lock`, and without `wall` walks no other stack.
  [[nodiscard]] std::optional<Sleep> find_sleep(store::Id process, pid_t tid, pid_t inner_tid, std::uint64_t turns);
  void charge(Sleep& sleep, store::Id thread, std::uint64_t weight);

  /// Looks who holds the locks that sleepers were found to wait for.
  void find_holders();
  /// The tag of a sleep, with what the thread holds.
  [[nodiscard]] store::WallTag with_holding(store::WallTag tag, store::Id process, pid_t tid) const;

  /// Says how these waits were measured, if they matter.
  void fill(SnapshotBuilder& part);
  void forget_part() { in_earlier_parts_ = in_period_; }
  void forget_period() { charged_ = charged_for_locks_ = in_earlier_parts_ = 0; }

 private:
  [[nodiscard]] bool is_charged_by_agent(store::Id process, pid_t inner_tid, const FutexWait& futex);
  [[nodiscard]] std::uint64_t tag_of(const FutexWait& futex, store::Id process) const;
  void look_at_waiters();

  Targets& targets_;
  std::map<std::uint64_t, std::uint32_t> slots_;  ///< By owner. It may be out of date.
  std::uint64_t slots_listed_at_ = 0;
  std::uint64_t charged_ = 0;
  std::uint64_t charged_for_locks_ = 0;  ///< Less the futexes that may be no locks.
  std::uint64_t in_period_ = 0;          ///< All the weight of `lock`, at the latest `fill`.
  std::uint64_t in_earlier_parts_ = 0;

  std::map<std::pair<pid_t, Address>, std::set<pid_t>> waiters_;  ///< By process and lock.
  std::optional<WaitFinder> finder_;
  std::uint64_t finder_made_at_ = 0;
  std::uint64_t next_look_ = 0;
  std::set<pid_t> holders_;
  std::set<pid_t> processes_with_unknown_holders_;
};

}  // namespace stacktap

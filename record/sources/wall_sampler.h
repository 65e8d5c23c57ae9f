// The `wall` event, for the time that threads are off a CPU. Nothing here signals or stops a thread.
//
// The kernel says exactly how long each thread ran and how long it waited for a CPU; the rest of its time it slept.
// Running time has the CPU samples. Waiting for a CPU is charged to the same stacks. Sleep is charged to the stacks in
// which the thread is found asleep, at random moments. The same looks find the waits of `lock` that no hook sees.
#pragma once

#include <list>
#include <random>
#include <set>

#include "record/sources/lock_sleeps.h"
#include "record/sources/source.h"

namespace stacktap {

class WallSampler final : public Source {
 public:
  explicit WallSampler(Targets& targets);

  /// Takes note of where a thread ran.
  void see(const store::TimelineRecord& sample);

  std::uint64_t sample() override;
  /// Charges every thread up to now, however many there are.
  void catch_up() override { round(SIZE_MAX, SIZE_MAX); }
  void enter_part(const store::Store& closed, std::optional<std::uint64_t> period_end) override;
  void fill(SnapshotBuilder& part) override;
  void forget_part() override { locks_.forget_part(); }
  void forget_period(std::uint64_t time) override;

 private:
  struct Share {
    store::InternedStack stack;
    std::uint64_t weight;
  };
  struct Watched {
    store::Id process = store::kNoId;
    pid_t tid = 0;
    pid_t inner_tid = 0;
    store::Id record = store::kNoId;
    proc::Schedule schedule;
    std::uint64_t checked_at = 0;
    std::uint64_t ran_at = 0;
    std::uint32_t sleeps_seen = 0;
    std::int64_t unplaced_sleep = 0;
    std::uint64_t unplaced_wait = 0;
    std::uint64_t unplaced_first_wait = 0;
    std::optional<store::InternedStack> run;  ///< Where it was last sampled on a CPU.
    std::optional<Sleep> sleep;               ///< If it has not run since it was found there.
    bool ended = false;
  };
  using Queue = std::list<Watched>;
  struct Listing {
    std::uint64_t count = 0;
    std::uint64_t time = 0;
    std::set<pid_t> threads;
  };

  void round(std::size_t most_active, std::size_t most_idle);
  void list_threads(store::Id process, Listing& listing, std::uint64_t time);
  void check(Watched& thread);
  void place_wait(Watched& thread);
  void place_first_wait(Watched& thread, const proc::Schedule& before);
  [[nodiscard]] store::Id record_of(Watched& thread);
  void charge_sleep(Watched& thread, std::uint64_t weight);
  void charge(Watched& thread, store::InternedStack stack, store::WallTag tag, std::uint64_t weight,
              std::uint64_t time);

  const store::Store& store_;
  const TrackedProcesses& processes_;
  OutsideStacks& stacks_;
  LockSleeps locks_;
  bool records_wall_;
  std::uint64_t interval_;
  std::uint64_t next_round_ = 0;
  bool paused_;
  std::uint64_t previous_round_ = 0;
  std::uint64_t stalled_ = 0;  ///< How long the rounds of this period stopped for.
  std::minstd_rand random_{std::random_device()()};
  std::map<store::Id, Listing> listings_;
  Queue active_;  ///< Longest unchecked first.
  Queue idle_;
  std::map<std::pair<store::Id, pid_t>, Share> recent_runs_;
};

}  // namespace stacktap

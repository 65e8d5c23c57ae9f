// Points perf events at the target's threads: the plan's counters, and clocks that sample between the kernel's ticks.
//
// Above the tick rate every thread gets clocks. At the default rate they are what keeps work that runs in step with the
// tick from being miscounted, but they cost a few microseconds at each context switch. So there, a thread gets them if
// it seldom sleeps, or if the ticks that it got do not match its CPU time.
#pragma once

#include <list>
#include <map>
#include <optional>

#include "record/sources/kernel_counter.h"
#include "record/sources/perf_clocks.h"
#include "record/sources/source.h"

namespace stacktap {

/// Whether `ticks` are too few or too many for `cpu` nanoseconds to be chance.
[[nodiscard]] bool is_in_step_with_tick(std::uint64_t ticks, std::uint64_t cpu, std::uint64_t tick);

class PerfSampler final : public Source {
 public:
  explicit PerfSampler(Targets& targets);

  /// It also frees the slots of processes that have ended.
  void update() override;
  std::uint64_t sample() override;
  void fill(SnapshotBuilder& part) override;
  void stop(std::uint64_t time) override;

 private:
  struct Watched {
    std::uint64_t owner = 0;
    pid_t tid = 0;
    std::array<Fd, store::kPerfSources> events;
    std::list<std::pair<Event, KernelCounter>> kernel_counters;
    PerfClocks clocks;
    int signal = 0;
    bool wanted = false;
    bool in_step = false;
    std::array<bool, store::kPerfSources> failed{};
    std::uint64_t checked_at = 0;
    std::uint64_t next_check = 0;
    std::optional<proc::Schedule> first;
    std::uint32_t first_ticks = 0;
    std::uint64_t cpu = 0;
    std::uint64_t sleeps = 0;
  };

  void choose_clock(Watched& thread, const store::ThreadSlot& slot, std::uint64_t time) const;
  /// False if it is too late or too soon, since the process is in `exec`.
  [[nodiscard]] bool begin_watching(std::uint32_t slot, std::uint64_t owner);
  void end_watching(Watched& thread, store::ThreadSlot& slot);
  /// Opens and closes events until the thread has those that it should, sending `signal`; none if that is 0.
  void adjust(Watched& thread, store::ThreadSlot& slot, int signal);
  [[nodiscard]] bool open(Watched& thread, store::ThreadSlot& slot, std::size_t source, int signal);

  const store::Store& store_;
  TrackedProcesses& processes_;
  OutsideStacks& stacks_;
  std::uint64_t interval_;  ///< Of the clocks; 0 if no thread gets any.
  /// What counters that happen in the kernel have counted beyond their samples, in threads that are no longer watched.
  std::array<std::uint64_t, kEvents.size()> unsampled_{};
  bool above_tick_rate_;
  std::map<std::uint32_t, Watched> threads_;  ///< By slot.
  std::minstd_rand random_{std::random_device()()};
  bool was_used_ = false;
  bool lacked_clock_ = false;  ///< Whether a thread that is in step with the tick could not have one.
  int error_ = 0;              ///< The errno of the latest event that could not be opened for a living thread.
};

}  // namespace stacktap

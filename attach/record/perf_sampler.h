// Points user-only perf events at the target's threads, so that they are sampled between the kernel's ticks.
//
// Above the tick rate every thread gets one. At the default rate a perf event is what keeps work that runs in step with
// the tick from being miscounted, but it costs a few microseconds at each context switch. So there, a thread gets one
// if it seldom switches, or if the ticks that it got do not match its CPU time.
#pragma once

#include <map>
#include <optional>

#include "attach/record/tracked_processes.h"
#include "attach/system/procfs.h"

namespace stacktap {

/// 0 if this user may sample user code with perf events; otherwise the errno.
[[nodiscard]] int perf_event_error();

/// Whether `ticks` are too few or too many for `cpu` nanoseconds to be chance.
[[nodiscard]] bool is_in_step_with_tick(std::uint64_t ticks, std::uint64_t cpu, std::uint64_t tick);

class PerfSampler {
 public:
  PerfSampler(const store::Store& store, TrackedProcesses& processes);

  void update();
  void stop();

  [[nodiscard]] bool was_used() const { return was_used_; }
  /// The errno of the latest event that could not be opened for a living thread, or 0.
  [[nodiscard]] int error() const { return error_; }

 private:
  struct Watched {
    std::uint64_t owner = 0;
    pid_t tid = 0;
    Fd event;
    int signal = 0;
    bool wanted = false;
    bool in_step = false;
    bool failed = false;
    std::uint64_t checked_at = 0;
    std::uint64_t next_check = 0;
    std::optional<proc::Schedule> first;
    std::uint32_t first_ticks = 0;
    proc::Schedule latest;
  };

  void judge(Watched& thread, const store::ThreadSlot& slot, std::uint64_t time) const;
  void open(Watched& thread, store::ThreadSlot& slot, int signal);
  static void close(Watched& thread, store::ThreadSlot& slot);

  const store::Store& store_;
  TrackedProcesses& processes_;
  std::uint64_t period_;
  bool above_tick_rate_;
  std::map<std::uint32_t, Watched> threads_;  ///< By slot.
  bool was_used_ = false;
  int error_ = 0;
};

}  // namespace stacktap

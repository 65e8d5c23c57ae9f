// The perf events of the outside sampler, and their records in the order of time.
#pragma once

#include <functional>
#include <unordered_map>

#include "core/options/plan.h"
#include "record/sources/outside/perf_records.h"
#include "record/system/cpu_rings.h"

namespace stacktap {

class PerfStream {
 public:
  /// A record has 64 KB at most. The kernel copies only as much as the stack has, but takes the ring's room for all.
  static constexpr std::size_t kLargestCopy = 63 * 1024;

  /// Throws with the cause and the way out.
  explicit PerfStream(const Plan& plan);

  /// Samples `tid` and all that it starts: from now, or from its next `exec`. Returns 0, or the errno.
  [[nodiscard]] int add_thread(pid_t tid, bool from_exec);
  /// Closes the events whose threads have all ended.
  void close_ended();

  /// Hands over each record from before `until`, with its CPU. Returns whether a ring may have dropped any.
  bool drain(std::uint64_t until, const std::function<void(const perf::Record&, std::uint32_t cpu)>& take);

  [[nodiscard]] Event event_of(std::uint64_t id) const;
  /// What one sample stands for.
  [[nodiscard]] std::uint64_t period(Event event) const;
  /// Whether the clock also samples threads that are in the kernel, which takes a privilege.
  [[nodiscard]] bool sees_kernel() const { return sees_kernel_; }
  /// How long the rings may be left alone.
  [[nodiscard]] std::uint64_t patience() const;

  struct Tally {
    std::uint64_t count = 0;  ///< Of the event itself, sampled or not.
    std::uint64_t lost = 0;   ///< Records that found a ring full.
  };
  /// Since the start. It asks the kernel about each event that is open.
  [[nodiscard]] Tally tally(Event event) const;

 private:
  struct Opened {
    Event event;
    Fd file;
  };

  [[nodiscard]] perf_event_attr attributes_of(Event event, bool from_exec) const;
  [[nodiscard]] static Tally read(const Opened& opened);

  Plan plan_;
  std::vector<Event> events_;
  std::uint64_t clock_period_ = 0;  ///< Drawn once, since the copies that threads inherit cannot be changed.
  bool sees_kernel_;
  bool kernel_counts_losses_ = true;  ///< Before Linux 6.0, only the next record that fits tells of them.
  std::uint32_t copy_size_ = 0;
  std::optional<CpuRings> rings_;
  std::unordered_map<std::uint64_t, Opened> opened_;  ///< By id.
  std::array<Tally, kEvents.size()> closed_{};
};

}  // namespace stacktap

// Hardware breakpoints as perf events. They change no code and send no signal, and they go when their descriptors do.
#pragma once

#include <map>
#include <set>

#include "record/period/targets.h"
#include "record/sources/spans/function_locator.h"
#include "record/system/cpu_rings.h"

namespace stacktap {

/// How much of the stack an entry's hit shows, and the largest record that there can be.
inline constexpr std::uint32_t kStackShownAtEntry = 512;
inline constexpr std::size_t kLargestHit = 2 * kStackShownAtEntry;

/// What one hit costs a thread here, in nanoseconds. Throws std::runtime_error with the cause if there are none.
[[nodiscard]] std::uint64_t measure_hit_cost();

/// The breakpoints of processes that have the function at the same address. Their new threads and forks inherit them.
class Breakpoints {
 public:
  Breakpoints(const Targets& targets, const CpuRings& rings, WatchedCode code);

  /// Returns 0, or the errno for a thread that did not get them all. It passes over a process that is in an `exec`.
  [[nodiscard]] int add_process(pid_t pid);
  [[nodiscard]] bool has_process(pid_t pid) const { return processes_.contains(pid); }
  /// A process that was forked after `changed_at` has them already.
  void add_heir(pid_t pid) { processes_.insert(pid); }
  void remove_process(pid_t pid) { processes_.erase(pid); }
  [[nodiscard]] std::uint64_t changed_at() const { return changed_at_; }
  /// Whether no thread has them any more.
  [[nodiscard]] bool have_ended() const;

  void set_enabled(bool enabled);

  /// `code` is the same function's, now that the libraries are loaded.
  void add_guards(const WatchedCode& code);

  /// Takes note of a call at `time`, and returns whether its return will be seen.
  bool note_call(std::uint64_t return_address, std::uint64_t time);
  /// Moves the breakpoints that watch callers to those that call most.
  void follow_callers();

  [[nodiscard]] const WatchedCode& code() const { return code_; }
  /// Null if there is no breakpoint at the address.
  [[nodiscard]] const Watchpoint* point_at(std::uint64_t address) const;
  [[nodiscard]] bool owns(std::uint64_t event_id) const { return ids_.contains(event_id); }

 private:
  struct Point {
    Watchpoint kind;
    std::uint64_t since = 0;
    std::vector<CpuRings::Opened> events;
  };

  /// Removes the breakpoint of the caller that calls least, if none is free and it has made fewer than `calls`.
  [[nodiscard]] bool make_room(std::uint64_t calls);
  void add_point(std::uint64_t address, Watchpoint kind);
  template <class Open>
  int for_each_thread(pid_t pid, Open open);
  [[nodiscard]] int open(perf_event_attr attributes, pid_t tid, std::vector<CpuRings::Opened>& events);
  [[nodiscard]] int open(std::uint64_t address, Point& point, pid_t tid);

  const Targets& targets_;
  const CpuRings& rings_;
  WatchedCode code_;
  bool enabled_ = true;
  std::map<std::uint64_t, Point> points_;
  std::vector<CpuRings::Opened> switches_;  ///< They tell when threads leave a CPU, come back, begin and end.
  std::set<std::uint64_t> ids_;
  std::set<pid_t> processes_;
  std::map<std::uint64_t, std::uint64_t> calls_by_caller_;
  bool has_unwatched_caller_ = false;
  std::uint64_t changed_at_ = 0;
};

}  // namespace stacktap

// What the kernel counted for the targets and their machine over time. It names its own processes and threads, since
// many that it sees have no samples.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stacktap::report {

/// Times are in nanoseconds. Recordings hold these numbers, so a new metric goes last.
enum class Metric : std::uint8_t {
  cpu,
  queued,  ///< Time on a run queue.
  voluntary_switches,
  involuntary_switches,
  minor_faults,
  major_faults,
  fault_time,
  io_wait,
  io_operations,  ///< Calls that read or write.
  io_bytes,       ///< What those calls moved.
  disk_bytes,     ///< What reached storage, or came from it.
  idle,           ///< This and the next two are a CPU's, whatever program ran on it.
  interrupt_time,
  interrupts,
  oom_kills,  ///< This and the next two are a cgroup's.
  throttles,
  throttled_time,
  user_time,  ///< This and the next are the parts of `cpu`, as the kernel's ticks apportion it.
  system_time,
  agent_time,  ///< Of a process: the CPU time of the agent's own thread.
};
inline constexpr std::size_t kMetrics = static_cast<std::size_t>(Metric::agent_time) + 1;

/// Which metrics the kernel gave.
using KnownMetrics = std::bitset<kMetrics>;
[[nodiscard]] constexpr std::size_t bit_of(Metric metric) { return static_cast<std::size_t>(metric); }

struct Counts {
  std::array<std::uint64_t, kMetrics> values{};

  std::uint64_t& operator[](Metric metric) { return values[bit_of(metric)]; }
  std::uint64_t operator[](Metric metric) const { return values[bit_of(metric)]; }
  Counts& operator+=(const Counts& other) {
    for (std::size_t i = 0; i < kMetrics; ++i) values[i] += other.values[i];
    return *this;
  }
  /// By how much each exceeds that of `other`, or 0.
  [[nodiscard]] Counts beyond(const Counts& other) const {
    Counts more;
    for (std::size_t i = 0; i < kMetrics; ++i) more.values[i] = values[i] - std::min(values[i], other.values[i]);
    return more;
  }
  bool operator==(const Counts&) const = default;
  [[nodiscard]] bool empty() const { return *this == Counts{}; }
};

/// A process from its start to its end, through any `exec`.
struct ProcessLife {
  std::int32_t pid = 0;
  std::int32_t parent = 0;             ///< Its pid; 0 if unknown.
  std::string name;                    ///< Of its last program.
  std::optional<std::uint64_t> start;  ///< Empty if it began before the run.
  std::optional<std::uint64_t> end;    ///< Empty if it outlived the run.
  std::optional<std::int32_t> status;  ///< As `wait` gives it.
  KnownMetrics known;

  bool operator==(const ProcessLife&) const = default;
};

struct ThreadLife {
  std::uint32_t process = 0;  ///< In `Activity::processes`.
  std::int32_t tid = 0;
  std::string name;

  bool operator==(const ThreadLife&) const = default;
};

enum class Subject : std::uint8_t {
  thread,
  process,  ///< What a process used beyond its threads' usages, as in a thread that ended between two readings.
  cpu,
  cgroup,
};

/// What one subject used between two readings. Nothing is known of when within them.
struct Usage {
  std::uint64_t start = 0;  ///< Nanoseconds since the run's start.
  std::uint64_t end = 0;    ///< After `start`.
  Subject subject = Subject::thread;
  std::uint32_t id = 0;  ///< The thread's or the process's index, or the CPU's number.
  Counts counts;

  /// The share of `counts` that falls in [from, to). Adjacent parts add up to the whole exactly.
  [[nodiscard]] Counts part(std::uint64_t from, std::uint64_t to) const;
  bool operator==(const Usage&) const = default;
};

struct Machine {
  std::uint32_t cpus = 0;    ///< Online; 0 if the run has no activity.
  std::uint64_t memory = 0;  ///< Bytes.
  std::string kernel;
  KnownMetrics known;

  bool operator==(const Machine&) const = default;
};

struct Activity {
  Machine machine;
  std::vector<ProcessLife> processes;
  std::vector<ThreadLife> threads;
  std::vector<Usage> usages;  ///< In any order.

  [[nodiscard]] bool recorded() const { return machine.cpus != 0; }
  bool operator==(const Activity&) const = default;
};

/// Adds `from` to `into`, with `shift` added to its times. A process that goes on from one to the other stays one.
void merge_activity(Activity& into, const Activity& from, std::int64_t shift);

/// What falls in [from, to), with times counted from `from`.
[[nodiscard]] Activity activity_between(const Activity& activity, std::uint64_t from, std::uint64_t to);

}  // namespace stacktap::report

// What was measured, in whom, and how much of it each stack got. A Snapshot and a Profile both hold a Run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "report/files/credentials.h"
#include "report/model/activity.h"

namespace stacktap::report {

/// A position in one of the model's vectors.
using Index = std::uint32_t;
inline constexpr Index kNone = std::numeric_limits<Index>::max();

/// Where an entry went when its table was joined to another.
[[nodiscard]] inline Index translate(const std::vector<Index>& new_indexes, Index old_index) {
  return old_index == kNone ? kNone : new_indexes[old_index];
}

/// Samples, or weight without samples, that lack part of their detail for one reason.
struct Loss {
  std::string reason;  ///< A stable key, such as `table_full`.
  std::string advice;  ///< One sentence: the cause and the way out.
  std::uint64_t samples = 0;
};

inline void add_loss(std::vector<Loss>& losses, const Loss& loss) {
  const auto same = std::ranges::find(losses, loss.reason, &Loss::reason);
  if (same == losses.end()) {
    losses.push_back(loss);
  } else {
    same->samples += loss.samples;
  }
}

struct Event {
  std::string name;            ///< `cpu`, `wall`, `page-faults`, ...
  std::string unit;            ///< `nanoseconds`, `bytes` or `count`.
  std::uint64_t interval = 0;  ///< As asked for, in `unit`.
  std::string source;          ///< How it was sampled, in a few words: `CPU timers`.
  std::vector<Loss> losses;
  // These say how a long recording was read, and are not saved.
  std::uint64_t unread = 0;        ///< The weight in parts that were passed over, since they lie outside a range.
  std::uint64_t unread_timed = 0;  ///< How much of that has times.
  std::uint64_t thinning = 1;      ///< An entry of the timeline stands for this many, and has the weight of all.
};

/// One program image: a process that calls `exec` has an entry per image.
struct Process {
  std::int32_t pid = 0;
  std::string name;
  Index image = kNone;  ///< The same in all parts of one recording, whatever the name; kNone if unknown.
};

struct Thread {
  Index process = kNone;
  std::int32_t tid = 0;
  std::string name;
};

/// Key and value pairs that qualify samples, such as a waiting thread's state.
using Labels = std::vector<std::pair<std::string, std::string>>;

/// A node of the stack tree. A stack is its leaf's index, and a parent comes before its children.
struct StackNode {
  Index location = kNone;
  Index parent = kNone;
};

/// All that one stack got in one thread. Weight that no sample covers has `samples == 0` and a marker as its stack.
struct Total {
  Index event = 0;
  Index stack = kNone;
  Index thread = kNone;  ///< kNone if unknown.
  Index labels = kNone;  ///< kNone if there are none.
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;  ///< In the event's unit.
  Index trace = kNone;       ///< A sample with a trace is a total of its own.
};

/// The locations of instructions that ran one after the other. Until they are read from the binary, it has only its
/// first and its last. Never empty.
using Stretch = std::vector<Index>;

/// The stretches that a thread ran, in order. Each ends with a branch that was taken to the next; but the last ends
/// with the instruction before which the trace stopped. Never empty.
using Trace = std::vector<Index>;

struct TimedSample {
  std::uint64_t time = 0;  ///< Nanoseconds since the start.
  std::uint64_t weight = 0;
  Index total = kNone;  ///< The Total that this sample is part of, which gives its event, stack and thread.
  Index cpu = kNone;
};

/// One call of a function, or one span of the C API. All are nanoseconds.
struct Call {
  std::uint64_t end = 0;  ///< Since the start. It may have begun before that, in an earlier period.
  std::uint64_t duration = 0;
  std::uint64_t preempted = 0;  ///< This and `asleep` are parts of the duration. Only breakpoints measure them.
  std::uint64_t asleep = 0;
  Index thread = kNone;
  bool estimated = false;  ///< From samples. Each report works these out anew, so they are not saved.

  [[nodiscard]] std::uint64_t start() const { return end > duration ? end - duration : 0; }
};

enum class SpanMethod : std::uint8_t { samples, breakpoints, api };

/// The calls of one name.
struct Span {
  std::string name;
  SpanMethod method = SpanMethod::samples;
  std::vector<Call> calls;                       ///< In no order.
  std::map<std::uint64_t, std::uint64_t> brief;  ///< Where there were too many: counts of the shorter, by duration.
  std::uint64_t untimed = 0;                     ///< Calls that ended, but it was not seen when.
  std::uint64_t unwatched = 0;                   ///< Time in which calls were not looked for.
  std::uint64_t resolution = 0;                  ///< How far off a duration may be.
};

/// Sampled blocks of one place that were allocated together, and freed together. Times count from the run's start.
struct Lifetime {
  static constexpr std::int64_t kNotFreed = std::numeric_limits<std::int64_t>::max();

  Index place = kNone;    ///< In `HeapHistory::places`.
  std::int64_t born = 0;  ///< Negative if an earlier period allocated them.
  std::int64_t freed = kNotFreed;
  std::uint64_t samples = 0;
  std::uint64_t bytes = 0;
};

/// The private memory of all the processes at one time, in bytes.
struct MemoryReading {
  std::uint64_t time = 0;
  std::uint64_t resident = 0;  ///< Anonymous memory that is in RAM.
  std::uint64_t mapped = 0;    ///< Writable address space, touched or not.
};

/// With `--live`: what was live when. Times are rounded, and blocks that lived for less than the rounding may be
/// missing.
struct HeapHistory {
  bool recorded = false;
  bool has_older_blocks = false;  ///< Some blocks were allocated unseen, as before an attach.
  std::vector<Total> places;      ///< Only their stacks, threads and labels are used.
  std::vector<Lifetime> lifetimes;
  std::vector<MemoryReading> memory;  ///< In time order.
};

/// How the processes were sampled: a bit for each way.
enum class Method : std::uint8_t { unknown, agent, outside, mixed };

[[nodiscard]] constexpr Method operator|(Method a, Method b) {
  return static_cast<Method>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

struct Run {
  std::string command;          ///< The target's command line.
  std::int64_t start_time = 0;  ///< Nanoseconds since the Unix epoch.
  std::uint64_t duration = 0;   ///< Nanoseconds of wall time.
  std::vector<Event> events;
  std::vector<Process> processes;
  std::vector<Thread> threads;
  std::vector<Labels> labels;
  std::vector<StackNode> stacks;
  std::vector<Total> totals;          ///< Exact for the whole run.
  std::vector<TimedSample> timeline;  ///< In time order. It may lack samples that the totals have.
  std::vector<std::string> notes;     ///< Sentences that the reader should see, such as a child left unprofiled.
  Activity activity;
  std::uint64_t timeline_start = 0;  ///< The timeline has dropped samples from before this time.
  std::uint64_t offset = 0;          ///< After `--from`: where the start lies in the whole run. It is not saved.
  /// Where threads of a process that hardly ran were seen waiting, with the labels that `wall` has. `samples` says how
  /// often; `event` and `weight` are unused.
  std::vector<Total> waits;
  /// The files that the profile names are opened with no more than these rights. Empty if unknown.
  std::optional<Credentials> target_user;
  Method method = Method::unknown;
  std::vector<Span> spans;
  HeapHistory heap;
  std::vector<Stretch> stretches;
  std::vector<Trace> traces;
};

}  // namespace stacktap::report

// Adds profiles up.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "report/model/code_interner.h"
#include "report/model/heap_history.h"
#include "report/model/interned.h"
#include "report/model/profile.h"
#include "report/model/spans.h"
#include "report/model/stack_interner.h"
#include "report/model/string_table.h"
#include "report/model/total_table.h"

namespace stacktap::report {

/// Bounds on the parts of a merge that grow with the number of profiles, and not with that of distinct stacks. A note
/// in the result says what was given up.
struct MergeLimits {
  std::size_t timed_samples = 150'000'000;  ///< Past this, the timeline is dropped.
  std::size_t usages = 10'000'000;          ///< Past this, the activity is dropped.
  std::size_t totals = 10'000'000;  ///< Past this, further threads and processes of one name are one, with id 0.
  std::size_t calls = kMostCalls;   ///< Past this, the shorter calls of a span lose their times.

  /// For a report that is not about times.
  static MergeLimits tight() { return {1'000'000, 100'000, 250'000}; }
};

/// Events that differ in name or unit stay apart. The result spans from the earliest start to the latest end; profiles
/// without a date follow one another. `alloc:live` is a level: of the periods of one run, only the last counts.
class Merger {
 public:
  explicit Merger(MergeLimits limits = {}) : limits_(limits) {}

  /// Throws std::runtime_error if an event's sum would overflow.
  void add(const Profile& profile);
  [[nodiscard]] Profile finish() &&;

 private:
  struct LiveBlocks {
    std::uint64_t time = 0;
    std::vector<Total> totals;
  };

  std::vector<Index> add_events(const Run& run);
  std::vector<Index> add_threads(const Run& run);
  std::vector<Index> add_stacks(const Run& run, const std::vector<Index>& locations);
  void add_traces(const Run& run, const std::vector<Index>& locations);
  std::vector<Index> add_totals(const Profile& profile, const std::vector<Index>& threads);
  void add_times(const Run& run, const std::vector<Index>& totals, const std::vector<Index>& threads);
  std::vector<std::string> take_notes(std::size_t commands);

  MergeLimits limits_;
  Interned<Event, std::string, std::string> events_;
  Interned<Process, std::int32_t, std::string> processes_;
  Interned<Thread, Index, std::int32_t, std::string> threads_;
  Interned<Labels, Labels> labels_;
  CodeInterner code_;
  Interned<Stretch, Stretch> stretches_;
  std::vector<Trace> traces_;
  TotalTable totals_;
  TotalTable waits_;
  HeapMerger heap_;
  std::map<std::pair<std::string, std::int32_t>, LiveBlocks> live_;  ///< By command and lowest pid.
  StringTable commands_;
  std::optional<Credentials> target_user_;
  Method method_ = Method::unknown;
  StringTable notes_;
  StackInterner stacks_;
  std::vector<TimedSample> timeline_;  ///< Times count from the Unix epoch until `finish`.
  Activity activity_;                  ///< Likewise.
  std::vector<Span> spans_;            ///< Likewise.
  std::uint64_t timeline_start_ = 0;
  std::uint64_t start_ = UINT64_MAX;  ///< This and `end_` are of the profiles that have a date.
  std::uint64_t end_ = 0;
  std::uint64_t undated_duration_ = 0;
  std::size_t undated_ = 0;
  bool dropped_timeline_ = false;
  bool dropped_activity_ = false;
  bool dropped_ids_ = false;
  std::size_t profiles_ = 0;
};

}  // namespace stacktap::report

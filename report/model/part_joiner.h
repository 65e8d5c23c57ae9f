// Joins the parts of one run. They have the same start and events, and their stacks and locations are shared already.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/model/heap_history.h"
#include "report/model/interned.h"
#include "report/model/run.h"
#include "report/model/total_table.h"

namespace stacktap::report {

/// Tells which processes and threads of different parts are the same. Their latest names and facts count.
class TaskJoiner {
 public:
  /// Where the entries of a part's tables are in the joined ones.
  struct Moves {
    std::vector<Index> threads;
    std::vector<Index> process_lives;
    std::vector<Index> thread_lives;
  };

  /// `changes`, if given, gets the entries of which earlier parts said something else, and the processes that began
  /// before `since` and were not known.
  Moves add(const Run& part, Run* changes = nullptr, std::uint64_t since = 0);

  /// Only its processes and threads, and those of its activity, are set.
  [[nodiscard]] const Run& tasks() const { return tasks_; }
  [[nodiscard]] Run take() && { return std::move(tasks_); }

 private:
  std::vector<Index> add_threads(const Run& part, Run* changes);
  void add_lives(const Activity& part, Moves& moves, Activity* changes, std::uint64_t since);

  Run tasks_;
  std::map<std::tuple<std::int32_t, Index, std::string>, Index> processes_;  ///< By pid, and image or else name.
  std::map<std::pair<std::int32_t, std::optional<std::uint64_t>>, Index> process_lives_;  ///< By pid and start.
  std::unordered_map<std::uint64_t, Index> threads_;                                      ///< By process and tid.
  std::unordered_map<std::uint64_t, Index> thread_lives_;
};

/// Takes all but the timeline and the usages, for which it says where things went.
class PartJoiner {
 public:
  struct Moves : TaskJoiner::Moves {
    std::vector<Index> totals;  ///< kNone for a level that a later part replaces.
  };

  /// A span keeps up to `most_calls` calls one by one.
  explicit PartJoiner(std::size_t most_calls) : most_calls_(most_calls) {}

  /// In order of time. A part's losses, and what its spans have without times, already include those of the parts
  /// before. Throws std::runtime_error if an event's sum would overflow.
  Moves add(Run part, bool is_last);
  void add_names(const Run& changes) { tasks_.add(changes); }

  /// It has no stacks.
  [[nodiscard]] Run finish() &&;

 private:
  Index add_traces(Run& part);
  void add_calls(Run& part, const std::vector<Index>& threads);

  std::size_t most_calls_;
  Run last_;
  TaskJoiner tasks_;
  Interned<Labels, Labels> labels_;
  Interned<Stretch, Stretch> stretches_;
  std::vector<Trace> traces_;
  TotalTable totals_{TotalTable::Uncounted::is_joined};
  TotalTable waits_;
  HeapMerger heap_;
  std::vector<Span> calls_;  ///< In the order of the parts' spans.
};

}  // namespace stacktap::report

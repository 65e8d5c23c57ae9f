// The facts that rules judge, and the phrases that they share. All text is printable.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "report/analysis/frame_filter.h"
#include "report/analysis/heap/growth.h"
#include "report/analysis/kernel_counts.h"
#include "report/analysis/own/own_costs.h"

namespace stacktap::report {

/// The kernel counts some times in ticks of 10 ms, and a program's start is unlike the rest.
inline constexpr std::uint64_t kLeastJudgedTime = 250'000'000;
/// With these, a true share of 5% reads as 25% once in 40,000 runs.
inline constexpr std::uint64_t kLeastJudgedSamples = 40;

/// Weight by the own function that causes it, and by line.
class Blame {
 public:
  void add(const OwnCall& call, std::uint64_t amount);

  /// `, mostly from parse (rows.c:12)`; empty if no own function has a tenth of it.
  [[nodiscard]] std::string describe(const Profile& profile) const;

  std::uint64_t weight = 0;

 private:
  std::map<Index, std::map<SourceLine, std::uint64_t>> lines_by_function_;
};

/// Time in some kind of library function.
struct LibraryTime {
  double share = 0;      ///< Of the CPU time; 0 if there are too few samples to judge.
  std::string function;  ///< The one with the most.
  std::string amount;    ///< `45% of the CPU time`.
  std::string callers;   ///< As from `Blame::describe`.

  /// The options that list all its own callers.
  [[nodiscard]] std::string next_step() const;
};

struct Evidence {
  Evidence(const Profile& judged, Index shown);

  /// In the functions whose brief name or module `names` matches, and all that they call; and if asked, in the
  /// instructions of spin loops, whatever their function.
  [[nodiscard]] LibraryTime time_in(const Pattern& names, bool with_spin_waits = false) const;

  /// `time` over the run's duration.
  [[nodiscard]] double cores(std::uint64_t time) const { return share(time, profile.run.duration); }

  const Profile& profile;
  Index event;
  KernelCounts counts;
  std::vector<OwnCall> calls;  ///< By stack.
  std::vector<Total> running;  ///< The totals that are time on a CPU, and have a stack.
  Cost cpu;                    ///< Their sum.
  std::vector<std::string> brief_names;
  HeapGrowth heap;  ///< Only of `alloc:live`.
};

/// `62%`.
[[nodiscard]] std::string whole_percent(double share);

/// `parse (rows.c:12)`, or as much as is known.
[[nodiscard]] std::string describe_function(const Profile& profile, Index function, SourceLine line);

}  // namespace stacktap::report

// What keeps growing in a profile with `--live`, by stack and by function, beside the processes' memory.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/analysis/function_names.h"
#include "report/analysis/heap/trend.h"

namespace stacktap::report {

/// The blocks of some stacks that have one innermost own function.
struct Growth {
  Index function = kNone;  ///< That one, or else the library's that allocates.
  SourceLine line;
  Index caller = kNone;  ///< If only some of the function's stacks grow: its own caller in the fastest.
  Trend trend = Trend::unknown;
  double bytes_per_second = 0;  ///< 0 unless it grows, or that is unconfirmed.
  std::vector<Index> stacks;
  std::vector<Lifetime> lifetimes;

  // Of the blocks that are live at the end.
  std::uint64_t bytes = 0;
  std::uint64_t samples = 0;
  std::uint64_t median_age = 0;  ///< By bytes, in nanoseconds.
  std::uint64_t oldest_age = 0;
};

struct HeapGrowth {
  // Both are fastest first, then largest first, and leave out what has no live block.
  std::vector<Growth> by_stack;     ///< Stacks with few samples are joined by line.
  std::vector<Growth> by_function;  ///< Of a function that has stacks that grow, only those.

  Levels live{};
  std::optional<Levels> resident;
  /// Bytes a second by which resident memory keeps rising beyond all that is live; 0 unless that is most of its rise.
  double unseen_per_second = 0;
};

/// A smaller rise in the whole run is not worth a finding.
inline constexpr double kLeastNotedRise = 64 * 1024;

/// The profile's own code must be marked.
[[nodiscard]] HeapGrowth find_growth(const Profile& profile, const FunctionNames& names);

/// Whether `event` is `alloc` or `alloc:live`, and the profile was recorded with `--live`.
[[nodiscard]] bool has_growth(const Run& run, Index event);

/// `+312 KiB/s`.
[[nodiscard]] std::string format_growth(double bytes_per_second);

/// Its rate, or in a few words why it has none.
[[nodiscard]] std::string describe_trend(const Growth& growth);

}  // namespace stacktap::report

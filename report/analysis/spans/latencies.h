// How long the calls of a span took: percentiles, and a histogram.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "report/model/run.h"

namespace stacktap::report {

/// Those that reports give, by name.
inline constexpr std::array<std::pair<const char*, double>, 4> kPercentiles{
    {{"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", 100}}};

struct LatencyBin {
  std::uint64_t from = 0;
  std::uint64_t to = 0;  ///< Not in it.
  std::uint64_t count = 0;
};

class Latencies {
 public:
  Latencies() = default;
  /// Beside timed calls, estimated ones are left out: those were picked for being long.
  explicit Latencies(const Span& span);

  [[nodiscard]] std::uint64_t count() const { return ranks_.empty() ? 0 : ranks_.back(); }
  /// The least duration that `percent` of the calls do not exceed; 0 without calls.
  [[nodiscard]] std::uint64_t percentile(double percent) const;
  /// The shortest but `rank - 1`, or the nearest that there is.
  [[nodiscard]] std::uint64_t at_rank(double rank) const;
  [[nodiscard]] std::uint64_t count_above(std::uint64_t duration) const;
  /// The bins that are not empty. They have round bounds, and are as narrow as `most` of them allow.
  [[nodiscard]] std::vector<LatencyBin> histogram(std::size_t most) const;

 private:
  std::vector<std::uint64_t> durations_;  ///< Ascending.
  std::vector<std::uint64_t> ranks_;      ///< How many calls took no longer than each.
};

/// The bounds of bins from below `least` to above `most`, with `steps` of them in each power of ten: 1, 2, 3 or 10.
[[nodiscard]] std::vector<std::uint64_t> round_bounds(std::uint64_t least, std::uint64_t most, std::size_t steps);

}  // namespace stacktap::report

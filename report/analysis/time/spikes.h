// Load over time, and the intervals that stand out from the rest of a run.
#pragma once

#include <cstdint>
#include <vector>

#include "report/model/profile.h"

namespace stacktap::report {

/// The weight of `event` in each bin of `width` nanoseconds, from where the timeline starts. Of `wall` it is that of
/// running threads, if there are any, since all the states together only count the threads.
[[nodiscard]] std::vector<double> load_over_time(const Run& run, Index event, std::uint64_t width);

/// Whether that load counts waiting threads, and not busy cores.
[[nodiscard]] bool load_is_of_waits(const Run& run, Index event);

struct Spike {
  enum class Kind : std::uint8_t { load, mix };

  Kind kind = Kind::load;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  /// Within the spike and elsewhere: weight per nanosecond for `load`, and a function's share for `mix`.
  double inside = 0;
  double outside = 0;
  std::vector<Index> functions;  ///< Those that most of the excess is under, innermost first.
};

/// The most marked first. What recurs, lasts for over a quarter of the run, or touches its start or end is no spike.
[[nodiscard]] std::vector<Spike> find_spikes(const Profile& profile, Index event);

}  // namespace stacktap::report

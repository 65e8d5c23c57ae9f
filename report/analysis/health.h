// How far a profile can be trusted.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/model/cost.h"
#include "report/model/profile.h"

namespace stacktap::report {

/// Below this share, the overview neither lists nor explains a marker such as `[unsampled]`.
inline constexpr double kLeastMarkerShare = 0.02;

struct Health {
  Cost total;
  std::uint64_t sampled_weight = 0;  ///< The part of the total that samples stand for.
  std::uint64_t lost = 0;            ///< The sum of the event's losses.
  double rooted_share = 0;           ///< Of sampled weight: stacks whose root is not `[truncated]`.
  double named_share = 0;            ///< Of sampled weight: stacks whose innermost address has a name.
  std::optional<double> rate;        ///< Samples per second of sampled weight, for an event that measures time.
  bool exact = false;                ///< Every occurrence was recorded, so there is no rate and no sampling error.
  std::map<Marker, std::uint64_t> weight_by_leaf_marker;
  std::map<Index, std::uint64_t> unnamed_weight_by_module;

  /// Half the width of the 95% confidence interval of `part`'s share of the total; 0 for weight that was measured and
  /// not sampled.
  [[nodiscard]] double sampling_error(const Cost& part) const;
};

[[nodiscard]] Health assess(const Profile& profile, Index event);

/// A printable sentence or two for each thing that is poor: the cause and the way out.
[[nodiscard]] std::vector<std::string> hints(const Profile& profile, Index event, const Health& health);

}  // namespace stacktap::report

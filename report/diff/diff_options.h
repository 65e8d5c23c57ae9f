// What a user can ask of `diff`, beyond the options of a report.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace stacktap::report {

enum class Scaling : std::uint8_t { none, by_duration, by_total };

struct DiffOptions {
  Scaling scaling = Scaling::none;
  std::optional<double> fail_above;  ///< 0.05 for 5%.
};

/// 0.05 for `5%` or `5`. Throws std::invalid_argument.
[[nodiscard]] double parse_percent(std::string_view text);

}  // namespace stacktap::report

// A chart in one line.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <string_view>

namespace stacktap::report {

/// A character of up to three bytes for each value: a space for 0, and a full bar for `peak`.
[[nodiscard]] inline std::string draw_bars(std::span<const double> values, double peak) {
  constexpr std::array<std::string_view, 9> kBars{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string bars;
  for (const double value : values)
    bars += kBars[value <= 0 ? 0 : std::max(std::lround(std::min(value / peak, 1.0) * (kBars.size() - 1)), 1L)];
  return bars;
}

}  // namespace stacktap::report

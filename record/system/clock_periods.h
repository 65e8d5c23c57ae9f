// The periods of perf's CPU clocks. They are drawn at random, since any fixed one is in step with some loop.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <random>

namespace stacktap {

/// Two clocks that fire within one signal's delivery give one sample. From this interval on, that is under 1% of them.
inline constexpr std::uint64_t kShortestIntervalForTwoClocks = 2'000'000;

/// Whether `share` is near a fraction such as 2/3. Two clocks with that share and the rest would often fire together,
/// and both be in step with the tick.
[[nodiscard]] inline bool is_near_simple_fraction(double share) {
  for (int denominator = 2; denominator <= 6; ++denominator) {
    if (std::abs(std::remainder(share * denominator, 1.0)) < 0.02) return true;
  }
  return false;
}

/// For two clocks that run together. Their rates add up to one sample in `interval`, so each sample stands for that,
/// and yet either period can be anywhere in a wide range.
[[nodiscard]] inline std::array<std::uint64_t, 2> draw_two_periods(std::uint64_t interval, std::minstd_rand& random) {
  std::uniform_real_distribution shares(0.55, 0.85);
  double share = shares(random);
  while (is_near_simple_fraction(share)) share = shares(random);
  const auto period = [&](double part) { return static_cast<std::uint64_t>(static_cast<double>(interval) / part); };
  return {period(share), period(1 - share)};
}

/// For a clock by itself, whose rate must stay near the one that was asked for. With half this spread, the stated error
/// covered a loop of about the interval in 84% of runs. A high rate needs less room, since it drifts through more
/// turns.
[[nodiscard]] inline std::uint64_t draw_period(std::uint64_t interval, std::minstd_rand& random) {
  constexpr double kMean = 1.045;
  const double spread = interval >= kShortestIntervalForTwoClocks ? 0.2 : 0.04;
  const double factor = std::uniform_real_distribution(kMean - spread, kMean + spread)(random);
  return static_cast<std::uint64_t>(static_cast<double>(interval) * factor);
}

}  // namespace stacktap

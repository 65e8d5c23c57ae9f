// The arithmetic of sampling by bytes at exponential distances. The agent may not bring libm into a target.
#pragma once

#include <bit>
#include <cstdint>

namespace stacktap::agent {

/// An exponentially distributed number of bytes, from 64 uniform bits.
[[nodiscard]] constexpr std::uint64_t draw_distance(std::uint64_t random, std::uint64_t mean) noexcept {
  constexpr double kLogOfTwo = 0.6931471805599453;
  // The uniform number is `fraction / 2^exponent`, with the fraction in [1, 2). Its logarithm is 2 atanh(ratio).
  const int exponent = std::countl_zero(random | 1U) + 1;
  const double fraction = static_cast<double>((random | 1U) << (exponent - 1)) * 0x1p-63;
  const double ratio = (fraction - 1) / (fraction + 1);
  double series = 0;
  for (int power = 13; power >= 1; power -= 2) series = series * ratio * ratio + 1.0 / power;
  const double distance = (exponent * kLogOfTwo - 2 * ratio * series) * static_cast<double>(mean);
  return distance < 0x1p63 ? static_cast<std::uint64_t>(distance) : std::uint64_t{1} << 63U;
}

/// How likely a block of `size` bytes is to be sampled: 1 - exp(-size / mean). Each sample stands for the inverse.
[[nodiscard]] constexpr double chance_of_sample(std::uint64_t size, std::uint64_t mean) noexcept {
  constexpr int kHalvings = 16;
  const double ratio = static_cast<double>(size) / static_cast<double>(mean);
  if (ratio > 40) return 1;
  const double small = ratio / (1U << kHalvings);
  double chance = small * (1 - small / 2 * (1 - small / 3));
  for (int i = 0; i < kHalvings; ++i) chance *= 2 - chance;  // The chance for twice the bytes.
  return chance;
}

}  // namespace stacktap::agent

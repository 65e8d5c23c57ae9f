#pragma once

#include <cstdint>

namespace stacktap::report {

struct Cost {
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;  ///< In the event's unit. Every share is a share of weight.

  Cost& operator+=(const Cost& other) {
    samples += other.samples;
    weight += other.weight;
    return *this;
  }
  [[nodiscard]] bool empty() const { return samples == 0 && weight == 0; }
};

/// From 0 to 1; 0 if `whole` is.
[[nodiscard]] inline double share(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace stacktap::report

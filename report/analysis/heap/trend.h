// Whether a set of sampled blocks keeps growing, judged by when they were allocated and freed.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "report/model/run.h"

namespace stacktap::report {

/// An amount at even steps of time, from the start to the end.
inline constexpr std::size_t kLevelSteps = 64;
using Levels = std::array<double, kLevelSteps + 1>;

/// The bytes that were live, from the time `from` to `to`.
[[nodiscard]] Levels levels_of(std::span<const Lifetime> lifetimes, std::int64_t from, std::int64_t to);

enum class Trend : std::uint8_t {
  grows,
  unconfirmed,  ///< It rises and the process's memory does not, but so little that free room may have taken it.
  replaces,     ///< It rises far faster than the process's memory, so blocks from before the profile make way for it.
  levels_off,
  turns_over,
  steady,
  unknown,  ///< Too few samples, or too little time.
};

/// A stable key, such as `turns_over`.
[[nodiscard]] std::string_view key_of(Trend trend);

struct Course {
  Trend trend = Trend::unknown;  ///< Never one of the two that need the process's memory.
  double bytes_per_second = 0;   ///< Only if it grows.
};

/// `end` is the run's duration.
[[nodiscard]] Course judge_course(std::span<const Lifetime> lifetimes, std::int64_t end);

}  // namespace stacktap::report

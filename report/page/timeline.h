#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "report/page/page_data.h"

namespace stacktap::report::page {

/// About a megabyte of the file.
inline constexpr std::size_t kTickBudget = 200'000;

/// A live page counts time by the clock, so that a chosen range keeps its meaning as the profile moves on.
enum class TimeBase : std::uint8_t { run, clock };

/// The run's timeline in steps of a round length. To stay near `budget` ticks it takes longer steps, and then thins.
[[nodiscard]] Timeline build_timeline(const Run& run, std::span<const Row> rows, std::span<const Index> row_of_total,
                                      TimeBase base = TimeBase::run, std::size_t budget = kTickBudget);

}  // namespace stacktap::report::page

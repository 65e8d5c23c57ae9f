// Numbers as a reader wants them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stacktap::report {

/// `12,345`.
[[nodiscard]] std::string format_count(std::uint64_t count);

/// `1 thread`, `2 threads`, `2 processes`.
[[nodiscard]] std::string format_count(std::uint64_t count, std::string_view noun);

/// What follows the whole part: `.25` for 3,250,000, and nothing for 3,000,000.
[[nodiscard]] std::string format_fraction(std::uint64_t millionths);

/// Three digits and a unit, `4.00 ms` or `512 KiB`, for an amount in an event's `unit`; other units are counts.
[[nodiscard]] std::string format_amount(std::uint64_t amount, std::string_view unit);

[[nodiscard]] inline std::string format_duration(std::uint64_t nanoseconds) {
  return format_amount(nanoseconds, "nanoseconds");
}

/// `12.3%` for 0.123. Only all is `100.0%`, and only nothing is `0.0%`.
[[nodiscard]] std::string format_share(double share);

/// `250 Hz`.
[[nodiscard]] std::string format_rate(double hertz);

}  // namespace stacktap::report

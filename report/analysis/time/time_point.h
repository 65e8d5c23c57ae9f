// A value of `--from` or `--to`.
#pragma once

#include <cstdint>
#include <ctime>
#include <string_view>

#include "report/model/run.h"

namespace stacktap::report {

inline constexpr std::int64_t kNanosecondsPerSecond = 1'000'000'000;

class TimePoint {
 public:
  /// Throws std::invalid_argument, naming `option`.
  TimePoint(std::string_view option, std::string_view text);

  /// Nanoseconds from the start of `run`, which it may lie outside of. A time of day is the latest one within the run,
  /// or else the nearest. Throws std::invalid_argument for a clock time if the run has no date.
  [[nodiscard]] std::int64_t in(const Run& run) const;

 private:
  enum class Kind : std::uint8_t { from_start, from_end, time_of_day, date };

  bool parse_clock(std::string_view text);
  [[nodiscard]] std::int64_t on(std::tm day, const Run& run) const;

  Kind kind_ = Kind::from_start;
  std::int64_t nanoseconds_ = 0;  ///< For a clock time, those past the minute.
  std::tm clock_{};
};

}  // namespace stacktap::report

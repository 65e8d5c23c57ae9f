#include "report/analysis/time/time_point.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "core/options/plan.h"
#include "report/text/printable.h"

namespace stacktap::report {

TimePoint::TimePoint(std::string_view option, std::string_view text) {
  const bool from_end = text.starts_with('-');
  if (const auto offset = parse_time(text.substr(from_end ? 1 : 0), kNanosecondsPerSecond)) {
    kind_ = from_end ? Kind::from_end : Kind::from_start;
    nanoseconds_ = static_cast<std::int64_t>(*offset);
  } else if (!parse_clock(text)) {
    throw std::invalid_argument(fmt::format(
        "'{}' is no time for --{}: give 10s or 1.5m from the start, -30s from the end, or a local time such "
        "as 14:03, 14:03:20.5 or 2026-03-01T14:03:20",
        printable(text), option));
  }
}

bool TimePoint::parse_clock(std::string_view text) {
  const std::string terminated(text);
  for (const char* format : {"%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%H:%M"}) {
    clock_ = {};
    const char* end = strptime(terminated.c_str(), format, &clock_);
    if (end == nullptr) continue;
    const std::string_view rest = text.substr(end - terminated.c_str());
    const bool has_seconds = rest.starts_with(':') && rest.find_first_not_of("0123456789.", 1) == std::string::npos;
    const auto seconds = has_seconds ? parse_time(rest.substr(1), kNanosecondsPerSecond) : std::nullopt;
    if (!rest.empty() && seconds.value_or(60 * kNanosecondsPerSecond) >= 60 * kNanosecondsPerSecond) return false;
    nanoseconds_ = static_cast<std::int64_t>(seconds.value_or(0));
    kind_ = format[1] == 'Y' ? Kind::date : Kind::time_of_day;
    return kind_ == Kind::time_of_day ||
           (std::chrono::year(clock_.tm_year + 1900) / (clock_.tm_mon + 1) / clock_.tm_mday).ok();
  }
  return false;
}

std::int64_t TimePoint::on(std::tm day, const Run& run) const {
  constexpr std::int64_t kFarthest = 4'000'000'000;  // Seconds that still fit as nanoseconds, twice over.
  day.tm_hour = clock_.tm_hour;
  day.tm_min = clock_.tm_min;
  day.tm_sec = 0;
  day.tm_isdst = -1;
  const std::int64_t seconds =
      std::clamp(std::mktime(&day) - run.start_time / kNanosecondsPerSecond, -kFarthest, kFarthest);
  return seconds * kNanosecondsPerSecond - run.start_time % kNanosecondsPerSecond + nanoseconds_;
}

std::int64_t TimePoint::in(const Run& run) const {
  const auto duration = static_cast<std::int64_t>(run.duration);
  if (kind_ == Kind::from_start) return nanoseconds_;
  if (kind_ == Kind::from_end) return duration - nanoseconds_;
  if (run.start_time == 0)
    throw std::invalid_argument("the profile has no date, so give times from its start or end, such as 10s or -30s");
  if (kind_ == Kind::date) return on(clock_, run);

  const std::time_t end = run.start_time / kNanosecondsPerSecond + duration / kNanosecondsPerSecond;
  std::tm day{};
  localtime_r(&end, &day);
  const auto distance = [&](std::int64_t time) { return std::abs(time - std::clamp<std::int64_t>(time, 0, duration)); };
  std::array<std::int64_t, 3> latest_first{};
  ++day.tm_mday;
  for (std::int64_t& time : latest_first) {
    time = on(day, run);
    --day.tm_mday;
  }
  return std::ranges::min(latest_first, {}, distance);
}

}  // namespace stacktap::report

#include "report/analysis/time_range.h"

#include <fmt/core.h>

#include <array>
#include <ctime>

namespace stacktap::report {

std::string format_time(const Run& run, const ReportOptions& options, std::uint64_t time) {
  constexpr std::uint64_t kSecond = 1'000'000'000;
  time += options.clock ? static_cast<std::uint64_t>(run.start_time) : run.offset;
  if (!options.clock) return fmt::format("{}.{:06}", time / kSecond, time % kSecond / 1000);
  const auto seconds = static_cast<std::time_t>(time / kSecond);
  std::tm local{};
  localtime_r(&seconds, &local);
  std::array<char, 32> date{};
  std::strftime(date.data(), date.size(), "%F %T", &local);
  return fmt::format("{}.{:06}", date.data(), time % kSecond / 1000);
}

}  // namespace stacktap::report

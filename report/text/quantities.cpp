#include "report/text/quantities.h"

#include <fmt/core.h>

#include <array>

#include "report/model/imported.h"

namespace stacktap::report {
namespace {

using Units = std::array<std::string_view, 4>;

std::string format_scaled(std::uint64_t amount, double step, const Units& units) {
  auto value = static_cast<double>(amount);
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= step;
  int decimals = 0;
  if (unit > 0 && value < 99.95) decimals = value < 9.995 ? 2 : 1;
  return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

/// Three decimals at most, or six where three would show nothing.
std::string format_millionths(std::uint64_t amount) {
  constexpr std::uint64_t kThousandth = 1000;
  if (amount >= kThousandth && amount < UINT64_MAX - kThousandth)
    amount = (amount + kThousandth / 2) / kThousandth * kThousandth;
  return format_count(amount / kMillion) + format_fraction(amount);
}

}  // namespace

std::string format_fraction(std::uint64_t millionths) {
  std::string text = fmt::format(".{:06}", millionths % kMillion);
  return text.erase(text.find_last_not_of(".0") + 1);
}

std::string format_count(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t group_end = digits.size(); group_end > 3; group_end -= 3) digits.insert(group_end - 3, 1, ',');
  return digits;
}

std::string format_count(std::uint64_t count, std::string_view noun) {
  const std::string_view plural_ending = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : plural_ending);
}

std::string format_amount(std::uint64_t amount, std::string_view unit) {
  if (unit == "nanoseconds") return format_scaled(amount, 1000, {"ns", "us", "ms", "s"});
  if (unit == "bytes") return format_scaled(amount, 1024, {"B", "KiB", "MiB", "GiB"});
  return unit == kMillionths ? format_millionths(amount) : format_count(amount);
}

std::string format_share(double share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share > 0.999 && share < 1) return "99.9%";
  return fmt::format("{:.1f}%", 100 * share);
}

std::string format_rate(double hertz) { return fmt::format("{:.{}f} Hz", hertz, hertz < 9.95 ? 1 : 0); }

}  // namespace stacktap::report

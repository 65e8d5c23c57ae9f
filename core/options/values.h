// Reads the values of options: lists, flags, times and sizes. Nothing here allocates or throws.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace stacktap {

/// Removes the text up to the first `separator`, and the separator, from `list`; returns that text.
constexpr std::string_view take_item(std::string_view& list, char separator) noexcept {
  const std::string_view item(list.data(), std::min(list.find(separator), list.size()));
  list.remove_prefix(std::min(item.size() + 1, list.size()));
  return item;
}

struct Suffix {
  std::string_view text;
  std::uint64_t factor;
};

/// A decimal number, perhaps with a fraction, times the factor of its suffix; nullopt for anything else.
[[nodiscard]] constexpr std::optional<std::uint64_t> parse_scaled(std::string_view text,
                                                                  std::span<const Suffix> suffixes) noexcept {
  constexpr std::uint64_t kLargest = 1'000'000'000'000'000'000;
  std::uint64_t digits = 0;
  std::uint64_t divisor = 1;
  bool in_fraction = false;
  bool any_digit = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.front() == '.' && !in_fraction) {
      in_fraction = true;
      continue;
    }
    if (text.front() < '0' || text.front() > '9') break;
    if (digits >= kLargest || divisor >= kLargest) return std::nullopt;
    digits = digits * 10 + static_cast<std::uint64_t>(text.front() - '0');
    divisor *= in_fraction ? 10 : 1;
    any_digit = true;
  }
  const auto suffix = std::ranges::find(suffixes, text, &Suffix::text);
  if (!any_digit || suffix == suffixes.end()) return std::nullopt;
  const __uint128_t value = __uint128_t{digits} * suffix->factor / divisor;
  return value <= kLargest ? std::optional(static_cast<std::uint64_t>(value)) : std::nullopt;
}

/// Nanoseconds. A bare number counts in units of `bare` nanoseconds.
[[nodiscard]] constexpr std::optional<std::uint64_t> parse_time(std::string_view text, std::uint64_t bare) noexcept {
  constexpr std::uint64_t kSecond = 1'000'000'000;
  const std::array<Suffix, 7> suffixes{{{"", bare},
                                        {"ns", 1},
                                        {"us", 1000},
                                        {"ms", 1'000'000},
                                        {"s", kSecond},
                                        {"m", 60 * kSecond},
                                        {"h", 3600 * kSecond}}};
  return parse_scaled(text, suffixes);
}

/// `512`, `512k`, `2M`: the suffixes are powers of `kilo`.
[[nodiscard]] constexpr std::optional<std::uint64_t> parse_size(std::string_view text, std::uint64_t kilo) noexcept {
  const std::uint64_t mega = kilo * kilo;
  const std::array<Suffix, 7> suffixes{
      {{"", 1}, {"k", kilo}, {"K", kilo}, {"m", mega}, {"M", mega}, {"g", mega * kilo}, {"G", mega * kilo}}};
  return parse_scaled(text, suffixes);
}

/// A flag stands bare, or has a value that says yes or no; nullopt for any other.
[[nodiscard]] constexpr std::optional<bool> parse_flag(std::string_view text) noexcept {
  if (text.empty() || text == "true" || text == "1" || text == "yes" || text == "on") return true;
  if (text == "false" || text == "0" || text == "no" || text == "off") return false;
  return std::nullopt;
}

}  // namespace stacktap

// What to sample: the options that the agent needs, and their parsers. Nothing here allocates or throws.
#pragma once

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace stacktap {

enum class Event : std::uint8_t { cpu };
enum class Unit : std::uint8_t { nanoseconds, bytes, count };

struct EventInfo {
  Event event;
  std::string_view name;
  Unit unit;
  std::uint64_t default_interval;
  std::uint64_t least_interval;
};

inline constexpr std::array kEvents{
    EventInfo{Event::cpu, "cpu", Unit::nanoseconds, 4'000'000, 50'000},
};

[[nodiscard]] constexpr std::size_t index_of(Event event) noexcept { return static_cast<std::size_t>(event); }

/// Where sampling moves when the program uses the first choice itself. Linux never sends it, and unlike a real-time
/// signal it does not queue: a perf event that overflowed the queue would raise a fatal SIGIO.
inline constexpr int kSpareSignal = SIGSTKFLT;

/// The first signal to a thread that was running before the agent came. Its handler runs on the thread's own stack,
/// because the thread's alternate stack may be too small, and it gives the thread the agent's.
inline constexpr int kGreetingSignal = 59;

inline constexpr std::uint32_t kDefaultFrames = 1U << 20U;
inline constexpr std::uint32_t kFewestFrames = 16;
inline constexpr std::uint32_t kMostFrames = 1U << 26U;

struct Plan {
  std::array<std::uint64_t, kEvents.size()> intervals{};  ///< By event; 0 for one that is not recorded.
  std::uint32_t frames = kDefaultFrames;
  std::int32_t signal = SIGURG;
  bool follows_children = true;

  [[nodiscard]] constexpr std::uint64_t interval(Event event) const noexcept { return intervals[index_of(event)]; }
  [[nodiscard]] constexpr bool records(Event event) const noexcept { return interval(event) != 0; }
};

/// The sampling options as typed. An empty one was not given.
struct PlanText {
  std::string_view event;
  std::string_view interval;
  std::string_view frames;
  std::string_view signal;
  bool no_children = false;
};

enum class PlanError : std::uint8_t { none, event, interval, interval_too_small, frames, signal };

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

[[nodiscard]] constexpr std::optional<std::uint64_t> parse_interval(std::string_view text, Unit unit) noexcept {
  if (unit == Unit::nanoseconds) return parse_time(text, 1);
  return parse_size(text, unit == Unit::bytes ? 1024 : 1000);
}

/// A signal that a sampler may use, by name or number: not one that faults, job control or glibc need.
[[nodiscard]] constexpr std::optional<std::int32_t> parse_signal(std::string_view text) noexcept {
  constexpr std::array<Suffix, 7> kNamed{{{"URG", SIGURG},
                                          {"PROF", SIGPROF},
                                          {"VTALRM", SIGVTALRM},
                                          {"USR1", SIGUSR1},
                                          {"USR2", SIGUSR2},
                                          {"PWR", SIGPWR},
                                          {"WINCH", SIGWINCH}}};
  constexpr std::uint64_t kFirstRealTime = 34;
  constexpr std::uint64_t kLastRealTime = 64;
  if (text.starts_with("SIG")) text.remove_prefix(3);
  const std::uint64_t number = parse_size(text, 0).value_or(0);
  for (const Suffix& named : kNamed) {
    if (named.text == text || named.factor == number) return static_cast<std::int32_t>(named.factor);
  }
  if (number < kFirstRealTime || number > kLastRealTime || number == kGreetingSignal) return std::nullopt;
  return static_cast<std::int32_t>(number);
}

[[nodiscard]] constexpr const EventInfo* find_event(std::string_view name) noexcept {
  const auto* found = std::ranges::find(kEvents, name, &EventInfo::name);
  return found == kEvents.end() ? nullptr : found;
}

[[nodiscard]] constexpr PlanError parse_plan(const PlanText& text, Plan& plan) noexcept {
  const EventInfo* event = find_event(text.event.empty() ? "cpu" : text.event);
  if (event == nullptr) return PlanError::event;
  const auto interval = text.interval.empty() ? event->default_interval : parse_interval(text.interval, event->unit);
  if (!interval) return PlanError::interval;
  if (*interval < event->least_interval) return PlanError::interval_too_small;
  plan.intervals[index_of(event->event)] = *interval;

  if (!text.frames.empty()) {
    const std::uint64_t frames = parse_size(text.frames, 1000).value_or(0);
    if (frames < kFewestFrames || frames > kMostFrames) return PlanError::frames;
    plan.frames = static_cast<std::uint32_t>(frames);
  }
  if (!text.signal.empty()) {
    const auto signal = parse_signal(text.signal);
    if (!signal) return PlanError::signal;
    plan.signal = *signal;
  }
  plan.follows_children = !text.no_children;
  return PlanError::none;
}

/// Picks the sampling options out of the value of `STACKTAP`, and passes over the rest.
[[nodiscard]] constexpr PlanText plan_text_of(std::string_view settings) noexcept {
  PlanText text;
  while (!settings.empty()) {
    std::string_view value = take_item(settings, ',');
    const std::string_view key = take_item(value, '=');
    if (key == "event") text.event = value;
    if (key == "interval") text.interval = value;
    if (key == "frames") text.frames = value;
    if (key == "signal") text.signal = value;
    if (key == "no-children") text.no_children = true;
  }
  return text;
}

}  // namespace stacktap

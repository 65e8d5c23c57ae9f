// What to sample: the options that the agent needs, and their parsers. Nothing here allocates or throws.
#pragma once

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/options/events.h"
#include "core/options/values.h"

namespace stacktap {

/// Where sampling moves when the program uses the first choice itself. Linux never sends it, and unlike a real-time
/// signal it does not queue: a perf event that overflowed the queue would raise a fatal SIGIO.
inline constexpr int kSpareSignal = SIGSTKFLT;

/// The first signal to a thread that was running before the agent came. Its handler runs on the thread's own stack,
/// because the thread's alternate stack may be too small, and it gives the thread the agent's.
inline constexpr int kSetupSignal = 59;

inline constexpr std::size_t kMostEventsAtOnce = 6;
inline constexpr std::uint32_t kDefaultFrames = 1U << 20U;
inline constexpr std::uint32_t kFewestFrames = 16;
inline constexpr std::uint32_t kMostFrames = 1U << 26U;

/// Which processes are sampled without the agent, and how.
enum class Outside : std::uint8_t { where_needed, by_perf_events, by_stops };

struct Plan {
  /// By event; 0 for one that is not recorded. `wall` and `trace` record `cpu` too, and are made from its samples.
  std::array<std::uint64_t, kEvents.size()> intervals{};
  std::array<Event, kMostEventsAtOnce> asked{};  ///< In the user's order.
  std::uint8_t asked_count = 0;
  bool tracks_live = false;  ///< Whether to watch for sampled blocks being freed.
  std::uint32_t frames = kDefaultFrames;
  std::int32_t signal = SIGURG;
  bool follows_children = true;
  bool has_periods = false;  ///< Whether the profile is reported again and again while it runs.
  bool starts_paused = false;
  Outside outside = Outside::where_needed;
  bool has_kernel_frames = false;
  bool has_span = false;               ///< Whether the recorder times the calls of a function.
  bool adapts_alloc_interval = false;  ///< The interval of `alloc` is the longest, and slow allocation gets a shorter.
  bool adapts_trace_interval = false;  ///< The interval of `trace` is the shortest, and a slow trace gets a longer.

  [[nodiscard]] constexpr std::span<const Event> events() const noexcept { return {asked.data(), asked_count}; }
  [[nodiscard]] constexpr std::uint64_t interval(Event event) const noexcept { return intervals[index_of(event)]; }
  [[nodiscard]] constexpr bool records(Event event) const noexcept { return interval(event) != 0; }
  [[nodiscard]] constexpr bool has_counters() const noexcept {
    return std::ranges::any_of(events(), [](Event event) { return info_of(event).is_counter(); });
  }
  [[nodiscard]] constexpr bool works_from_outside() const noexcept {
    return !std::ranges::all_of(events(), needs_agent);
  }
};

/// The sampling options as typed. An empty one was not given.
struct PlanText {
  std::string_view event;
  std::string_view interval;
  std::string_view frequency;
  std::string_view frames;
  std::string_view signal;
  bool no_children = false;
  bool live = false;
  bool has_periods = false;
  bool starts_paused = false;
  std::optional<std::string_view> outside;
  bool kernel = false;
  bool span = false;
};

enum class PlanError : std::uint8_t {
  none,
  event,
  event_not_here,
  too_many_events,
  live,
  interval,
  interval_too_small,
  frequency,
  frequency_unused,
  frames,
  signal,
  outside
};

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
  if (number < kFirstRealTime || number > kLastRealTime || number == kSetupSignal) return std::nullopt;
  return static_cast<std::int32_t>(number);
}

[[nodiscard]] constexpr PlanError parse_events(std::string_view list, Plan& plan) noexcept {
  do {
    const auto event = find_event(take_item(list, ','));
    if (!event) return PlanError::event;
    if (!exists_here(*event)) return PlanError::event_not_here;
    if (plan.records(*event)) continue;
    if (plan.asked_count == plan.asked.size()) return PlanError::too_many_events;
    plan.asked[plan.asked_count++] = *event;
    plan.intervals[index_of(*event)] = info_of(*event).default_interval;
  } while (!list.empty());
  return PlanError::none;
}

/// Those that a frequency is for.
inline constexpr std::array kClockEvents{Event::cpu, Event::wall, Event::trace};

/// Each interval goes to the first event that has none yet and in whose unit it can be read.
[[nodiscard]] constexpr PlanError parse_intervals(const PlanText& text, Plan& plan) noexcept {
  std::array<bool, kEvents.size()> given{};
  for (const Event event : kClockEvents) given[index_of(event)] = !text.frequency.empty();
  std::string_view list = text.interval;
  while (!list.empty()) {
    const std::string_view item = take_item(list, ',');
    const auto events = plan.events();
    const auto taker = std::ranges::find_if(
        events, [&](Event event) { return !given[index_of(event)] && parse_interval(item, info_of(event).unit); });
    if (taker == events.end()) return PlanError::interval;
    const std::uint64_t interval = parse_interval(item, info_of(*taker).unit).value_or(0);
    if (interval < info_of(*taker).least_interval) return PlanError::interval_too_small;
    plan.intervals[index_of(*taker)] = interval;
    given[index_of(*taker)] = true;
  }
  plan.adapts_alloc_interval = !given[index_of(Event::alloc)];
  plan.adapts_trace_interval = !given[index_of(Event::trace)];
  return PlanError::none;
}

/// A frequency is the interval of the `kClockEvents`, said another way.
[[nodiscard]] constexpr PlanError parse_frequency(std::string_view text, Plan& plan) noexcept {
  constexpr std::array<Suffix, 4> kInMillihertz{{{"", 1000}, {"Hz", 1000}, {"k", 1'000'000}, {"kHz", 1'000'000}}};
  if (text.empty()) return PlanError::none;
  if (std::ranges::none_of(kClockEvents, [&](Event event) { return plan.records(event); }))
    return PlanError::frequency_unused;
  const std::uint64_t millihertz = parse_scaled(text, kInMillihertz).value_or(0);
  if (millihertz == 0) return PlanError::frequency;
  const std::uint64_t interval = 1'000'000'000'000 / millihertz;
  for (const Event event : kClockEvents) {
    if (!plan.records(event)) continue;
    if (interval < info_of(event).least_interval) return PlanError::frequency;
    plan.intervals[index_of(event)] = interval;
  }
  return PlanError::none;
}

[[nodiscard]] constexpr PlanError parse_outside(const PlanText& text, Plan& plan) noexcept {
  plan.has_kernel_frames = text.kernel;
  const std::string_view value = text.outside.value_or("no");
  if (value == "stops") return plan.outside = Outside::by_stops, PlanError::none;
  if (!parse_flag(value)) return PlanError::outside;
  // Only a perf event sees the kernel's frames.
  if (parse_flag(value) == true || text.kernel) plan.outside = Outside::by_perf_events;
  return PlanError::none;
}

[[nodiscard]] constexpr PlanError parse_plan(const PlanText& text, Plan& plan) noexcept {
  plan = {};
  const std::string_view by_default = text.live ? "alloc" : text.span ? "wall" : "cpu";
  if (const PlanError error = parse_events(text.event.empty() ? by_default : text.event, plan);
      error != PlanError::none)
    return error;
  if (const PlanError error = parse_frequency(text.frequency, plan); error != PlanError::none) return error;
  if (const PlanError error = parse_intervals(text, plan); error != PlanError::none) return error;
  for (const Event event : {Event::wall, Event::trace}) {
    if (!plan.records(event) || plan.records(Event::cpu)) continue;
    plan.intervals[index_of(Event::cpu)] = std::min(plan.interval(event), info_of(Event::cpu).default_interval);
  }
  plan.tracks_live = text.live;
  plan.adapts_alloc_interval = plan.adapts_alloc_interval && text.live;
  if (text.live && !plan.records(Event::alloc)) return PlanError::live;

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
  plan.has_periods = text.has_periods;
  plan.starts_paused = text.starts_paused;
  plan.has_span = text.span;
  return parse_outside(text, plan);
}

}  // namespace stacktap

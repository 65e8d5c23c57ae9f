// What to sample: the options that the agent needs, and their parsers. Nothing here allocates or throws.
#pragma once

#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace stacktap {

/// An index into `kEvents`. The counters follow these four.
enum class Event : std::uint8_t { cpu, wall, alloc, lock };
enum class Unit : std::uint8_t { nanoseconds, bytes, count };

struct Counter {
  std::uint32_t type = PERF_TYPE_MAX;
  std::uint64_t config = 0;
  bool in_kernel = false;  ///< It happens only there, so it takes privileges, and no signal may mark it.
};

struct EventInfo {
  std::string_view name;
  std::string_view meaning;
  Unit unit;
  std::uint64_t default_interval;
  std::uint64_t least_interval;
  Counter counter{};

  [[nodiscard]] constexpr bool is_counter() const noexcept { return counter.type != PERF_TYPE_MAX; }
};

constexpr EventInfo software_counter(std::string_view name, std::string_view meaning, std::uint64_t config,
                                     std::uint64_t interval, bool in_kernel = false) {
  return {name, meaning, Unit::count, interval, 1, {PERF_TYPE_SOFTWARE, config, in_kernel}};
}
constexpr EventInfo hardware_counter(std::string_view name, std::string_view meaning, std::uint64_t config,
                                     std::uint64_t interval) {
  return {name, meaning, Unit::count, interval, interval / 100, {PERF_TYPE_HARDWARE, config}};
}

/// The intervals of counters are primes, which no loop's count of events divides.
inline constexpr std::array kEvents{
    EventInfo{"cpu", "time on a CPU, the kernel's included", Unit::nanoseconds, 4'000'000, 50'000},
    EventInfo{"wall", "time of every thread, running or not", Unit::nanoseconds, 10'000'000, 100'000},
    EventInfo{"alloc", "bytes from malloc, new and mmap", Unit::bytes, 524'288, 1},
    EventInfo{"lock", "time blocked on mutexes, rwlocks and semaphores", Unit::nanoseconds, 1'000'000, 1},
    software_counter("page-faults", "page faults", PERF_COUNT_SW_PAGE_FAULTS, 97),
    software_counter("minor-faults", "page faults that needed no disk", PERF_COUNT_SW_PAGE_FAULTS_MIN, 97),
    software_counter("major-faults", "page faults that waited for a disk", PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1),
    software_counter("context-switches", "times that a thread left a CPU", PERF_COUNT_SW_CONTEXT_SWITCHES, 13, true),
    software_counter("cpu-migrations", "times that a thread changed CPUs", PERF_COUNT_SW_CPU_MIGRATIONS, 1, true),
    hardware_counter("cycles", "CPU cycles", PERF_COUNT_HW_CPU_CYCLES, 10'000'019),
    hardware_counter("instructions", "instructions", PERF_COUNT_HW_INSTRUCTIONS, 10'000'019),
    hardware_counter("cache-references", "accesses to the last-level cache", PERF_COUNT_HW_CACHE_REFERENCES, 100'003),
    hardware_counter("cache-misses", "misses in the last-level cache", PERF_COUNT_HW_CACHE_MISSES, 100'003),
    hardware_counter("branches", "branch instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 2'000'003),
    hardware_counter("branch-misses", "mispredicted branches", PERF_COUNT_HW_BRANCH_MISSES, 100'003),
};

[[nodiscard]] constexpr std::size_t index_of(Event event) noexcept { return static_cast<std::size_t>(event); }

/// Where sampling moves when the program uses the first choice itself. Linux never sends it, and unlike a real-time
/// signal it does not queue: a perf event that overflowed the queue would raise a fatal SIGIO.
inline constexpr int kSpareSignal = SIGSTKFLT;

/// The first signal to a thread that was running before the agent came. Its handler runs on the thread's own stack,
/// because the thread's alternate stack may be too small, and it gives the thread the agent's.
inline constexpr int kGreetingSignal = 59;

[[nodiscard]] constexpr const EventInfo& info_of(Event event) noexcept { return kEvents[index_of(event)]; }

inline constexpr std::size_t kMostEventsAtOnce = 6;
inline constexpr std::uint32_t kDefaultFrames = 1U << 20U;
inline constexpr std::uint32_t kFewestFrames = 16;
inline constexpr std::uint32_t kMostFrames = 1U << 26U;

struct Plan {
  /// By event; 0 for one that is not recorded. `wall` records `cpu` too, for the time that threads run.
  std::array<std::uint64_t, kEvents.size()> intervals{};
  std::array<Event, kMostEventsAtOnce> asked{};  ///< In the user's order.
  std::uint8_t asked_count = 0;
  bool tracks_live = false;  ///< Whether to watch for sampled blocks being freed.
  std::uint32_t frames = kDefaultFrames;
  std::int32_t signal = SIGURG;
  bool follows_children = true;
  bool has_periods = false;  ///< Whether the recorder takes the profile in periods, and reuses their room.
  bool starts_paused = false;

  [[nodiscard]] constexpr std::span<const Event> events() const noexcept { return {asked.data(), asked_count}; }
  [[nodiscard]] constexpr std::uint64_t interval(Event event) const noexcept { return intervals[index_of(event)]; }
  [[nodiscard]] constexpr bool records(Event event) const noexcept { return interval(event) != 0; }
  [[nodiscard]] constexpr bool has_counters() const noexcept {
    return std::ranges::any_of(events(), [](Event event) { return info_of(event).is_counter(); });
  }
};

/// The sampling options as typed. An empty one was not given.
struct PlanText {
  std::string_view event;
  std::string_view interval;
  std::string_view frames;
  std::string_view signal;
  bool no_children = false;
  bool live = false;
  bool has_periods = false;
  bool starts_paused = false;
};

enum class PlanError : std::uint8_t {
  none,
  event,
  too_many_events,
  live,
  interval,
  interval_too_small,
  frames,
  signal
};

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

/// By perf's names, its short ones too.
[[nodiscard]] constexpr std::optional<Event> find_event(std::string_view name) noexcept {
  constexpr std::array<std::array<std::string_view, 2>, 5> kAliases{{{"faults", "page-faults"},
                                                                     {"cs", "context-switches"},
                                                                     {"migrations", "cpu-migrations"},
                                                                     {"cpu-cycles", "cycles"},
                                                                     {"branch-instructions", "branches"}}};
  for (const auto& [alias, meant] : kAliases) name = name == alias ? meant : name;
  const auto* found = std::ranges::find(kEvents, name, &EventInfo::name);
  return found == kEvents.end() ? std::nullopt : std::optional(static_cast<Event>(found - kEvents.begin()));
}

[[nodiscard]] constexpr PlanError parse_events(std::string_view list, Plan& plan) noexcept {
  do {
    const auto event = find_event(take_item(list, ','));
    if (!event) return PlanError::event;
    if (plan.records(*event)) continue;
    if (plan.asked_count == plan.asked.size()) return PlanError::too_many_events;
    plan.asked[plan.asked_count++] = *event;
    plan.intervals[index_of(*event)] = info_of(*event).default_interval;
  } while (!list.empty());
  return PlanError::none;
}

/// Each interval goes to the first event that has none yet and in whose unit it can be read.
[[nodiscard]] constexpr PlanError parse_intervals(std::string_view list, Plan& plan) noexcept {
  std::array<bool, kEvents.size()> given{};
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
  return PlanError::none;
}

[[nodiscard]] constexpr PlanError parse_plan(const PlanText& text, Plan& plan) noexcept {
  plan = {};
  const std::string_view by_default = text.live ? "alloc" : "cpu";
  if (const PlanError error = parse_events(text.event.empty() ? by_default : text.event, plan);
      error != PlanError::none)
    return error;
  if (const PlanError error = parse_intervals(text.interval, plan); error != PlanError::none) return error;
  if (plan.records(Event::wall) && !plan.records(Event::cpu)) {
    plan.intervals[index_of(Event::cpu)] = std::min(plan.interval(Event::wall), info_of(Event::cpu).default_interval);
  }
  plan.tracks_live = text.live;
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
  return PlanError::none;
}

/// Picks the sampling options out of the value of `STACKTAP`, and passes over the rest.
[[nodiscard]] constexpr PlanText plan_text_of(std::string_view settings) noexcept {
  PlanText text;
  std::string_view* list = nullptr;  // The option that a bare event or interval continues.
  while (!settings.empty()) {
    const std::string_view item = take_item(settings, ',');
    const bool is_interval = !item.empty() && (item.front() == '.' || (item.front() >= '0' && item.front() <= '9'));
    if ((list == &text.event && find_event(item)) || (list == &text.interval && is_interval)) {
      *list = {list->begin(), item.end()};
      continue;
    }
    std::string_view value = item;
    const std::string_view key = take_item(value, '=');
    list = key == "event" ? &text.event : key == "interval" ? &text.interval : nullptr;
    if (list != nullptr) *list = value;
    if (key == "frames") text.frames = value;
    if (key == "signal") text.signal = value;
    if (key == "no-children") text.no_children = true;
    if (key == "loop" || key == "trigger" || key == "delay") text.has_periods = true;
    if (key == "delay") text.starts_paused = true;
    if (key == "live") text.live = value != "false" && value != "0";
  }
  return text;
}

}  // namespace stacktap

// The syntax of `STACKTAP` and of the C API's options, and the options that the agent reads there before any helper
// runs. The helper's table of all options starts from these declarations. Nothing here allocates or throws.
#pragma once

#include <string_view>

#include "core/options/plan.h"

namespace stacktap {

struct OptionSpec {
  std::string_view name;        ///< The long name, without dashes.
  char letter = 0;              ///< The short name, if it has one.
  std::string_view value_name;  ///< Empty for a flag; in brackets if the value may be left out.
  std::string_view help;

  [[nodiscard]] constexpr bool needs_value() const noexcept { return !value_name.empty() && value_name[0] != '['; }
};

namespace options {
inline constexpr OptionSpec kEvent{"event", 'e', "EVENT", "cpu (default), wall, alloc, lock, trace, ...; or a list"};
inline constexpr OptionSpec kInterval{"interval", 'i', "INTERVAL",
                                      "Between samples: 4ms, 100us, 512k; a bare number is in the event's unit"};
inline constexpr OptionSpec kFrequency{"freq", 'F', "HZ", "Samples a second of cpu, wall and trace, as in perf"};
inline constexpr OptionSpec kFrames{"frames", 'b', "N", "Capacity of the stack table, in frames (default 1048576)"};
inline constexpr OptionSpec kSignal{"signal", 0, "SIGNAL", "The signal to sample with (default URG)"};
inline constexpr OptionSpec kNoChildren{"no-children", 0, "", "Leave out the target's child processes"};
inline constexpr OptionSpec kOutside{"outside", 0, "[stops]",
                                     "Sample without the agent: by perf events, or by stopping threads briefly"};
inline constexpr OptionSpec kKernel{"kernel", 0, "", "Add the kernel's frames; implies --outside, and needs root"};
inline constexpr OptionSpec kLive{"live", 0, "", "With -e alloc: only what was not freed. Give it when recording, too"};
inline constexpr OptionSpec kDelay{"delay", 0, "TIME", "Leave out this long at the start"};
inline constexpr OptionSpec kLoop{"loop", 0, "TIME",
                                  "Write a file for each period of this length; in -f, %p is the pid and %t the time"};
inline constexpr OptionSpec kTrigger{"trigger", 0, "CONDITION",
                                     "Save the seconds around each spike, and before a crash: 'cpu>80%', 'rss>2G'"};
inline constexpr OptionSpec kSpan{"span", 0, "FUNCTION", "Time every call of this function, and explain the slow ones"};
}  // namespace options

struct Setting {
  std::string_view key;
  std::string_view value;
};

/// Removes the first `key` or `key=value` from `settings`. Commas part settings, and also the items of a list of events
/// or intervals, which stays whole. `continues(key, item)` says the same of any other list.
template <class Continues>
constexpr Setting take_setting(std::string_view& settings, Continues continues) noexcept {
  std::string_view value = take_item(settings, ',');
  const std::string_view key = take_item(value, '=');
  while (!settings.empty() && !value.empty()) {
    std::string_view rest = settings;
    const std::string_view item = take_item(rest, ',');
    const bool is_number = !item.empty() && (item[0] == '.' || (item[0] >= '0' && item[0] <= '9'));
    const bool is_more = key == options::kEvent.name      ? find_event(item).has_value()
                         : key == options::kInterval.name ? is_number
                                                          : continues(key, item);
    if (!is_more) break;
    value = {value.begin(), item.end()};
    settings = rest;
  }
  return {key, value};
}

/// Takes in `setting` if it bears on the plan. `text` then points into its value.
constexpr void add_to_plan(const Setting& setting, PlanText& text) noexcept {
  const auto& [key, value] = setting;
  if (key == options::kEvent.name) text.event = value;
  if (key == options::kInterval.name) text.interval = value;
  if (key == options::kFrequency.name) text.frequency = value;
  if (key == options::kFrames.name) text.frames = value;
  if (key == options::kSignal.name) text.signal = value;
  if (key == options::kNoChildren.name) text.no_children = parse_flag(value).value_or(false);
  if (key == options::kOutside.name) text.outside = value;
  if (key == options::kKernel.name) text.kernel = parse_flag(value).value_or(false);
  if (key == options::kLive.name) text.live = parse_flag(value).value_or(false);
  if (key == options::kSpan.name) text.span = true;
  if (key == options::kDelay.name) text.starts_paused = true;
  if (key == options::kLoop.name || key == options::kTrigger.name || key == options::kDelay.name)
    text.has_periods = true;
}

/// Picks the sampling options out of the value of `STACKTAP`, and passes over the rest.
[[nodiscard]] constexpr PlanText plan_text_of(std::string_view settings) noexcept {
  PlanText text;
  while (!settings.empty()) add_to_plan(take_setting(settings, [](auto, auto) { return false; }), text);
  return text;
}

}  // namespace stacktap

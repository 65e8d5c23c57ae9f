#include "attach/commands/invocation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/kernel.h"
#include "record/system/outside_rights.h"
#include "record/system/perf_events.h"
#include "report/text/suggestion.h"

namespace stacktap {
namespace {

std::vector<std::string_view> event_names() {
  std::vector<std::string_view> names;
  names.reserve(kEvents.size());
  for (const EventInfo& event : kEvents) names.push_back(event.name);
  return names;
}

[[noreturn]] void refuse_event(std::string_view list) {
  std::string_view name = take_item(list, ',');
  while (find_event(name)) name = take_item(list, ',');
  wrong_call("'{}' is no event.{} The events are: {}", name, report::did_you_mean(name, event_names()),
             fmt::join(event_names(), ", "));
}

void explain(PlanError error, const PlanText& text) {
  switch (error) {
    case PlanError::none:
      break;
    case PlanError::event:
      refuse_event(text.event);
    case PlanError::event_not_here:
      fail("-e trace: {}", kWhyNotHere);
    case PlanError::too_many_events:
      wrong_call("at most {} events can be recorded at once", kMostEventsAtOnce);
    case PlanError::live:
      wrong_call("--live is for allocations. Add alloc to -e");
    case PlanError::frequency:
      wrong_call(
          "'{}' is no frequency. Give the samples a second, as in -F 99: at most {} for cpu, {} for wall and {} for "
          "trace",
          text.frequency, kSecond / info_of(Event::cpu).least_interval, kSecond / info_of(Event::wall).least_interval,
          kSecond / info_of(Event::trace).least_interval);
    case PlanError::frequency_unused:
      wrong_call("-F is for cpu, wall and trace. For {}, give the distance between samples with -i",
                 text.event.empty() ? "alloc" : text.event);
    case PlanError::interval:
      if (!text.frequency.empty())
        wrong_call("-F {} already sets the rate, and no event is left for -i {}. Give one of them", text.frequency,
                   text.interval);
      wrong_call(
          "'{}' is no interval for these events. Give one like 4ms, 100us or 512k for each; a bare number is "
          "nanoseconds, bytes or a count",
          text.interval);
    case PlanError::interval_too_small:
      wrong_call(
          "the interval '{}' would leave the program little time to run. The least is 50us for cpu, 100us for wall, "
          "1ms for trace, "
          "and a hundredth of the default for a hardware counter; a bare number is nanoseconds, bytes or a count",
          text.interval);
    case PlanError::frames:
      wrong_call("'{}' is no capacity. Give {} to {} frames", text.frames, kFewestFrames, kMostFrames);
    case PlanError::signal:
      wrong_call(
          "'{}' is no signal to sample with. Give URG, PROF, VTALRM, USR1, USR2, PWR, WINCH, or 34 to 64 but not {}",
          text.signal, kSetupSignal);
    case PlanError::outside:
      wrong_call("'{}' is no way to sample from outside. Give --outside, or --outside=stops",
                 text.outside.value_or(""));
  }
}

const OptionInfo* find_setting(std::string_view key) {
  const auto found = std::ranges::find(all_options(), key, &OptionInfo::name);
  return found != all_options().end() && found->groups != kComparing && found->groups != kTargeting ? &*found : nullptr;
}

/// Views, states and a function's parameters are lists too, which go on until the next option.
bool continues_list(std::string_view key, std::string_view item) {
  return (key == "output" || key == "state" || key == "fields" || key == "span") && !item.empty() &&
         find_setting(take_item(item, '=')) == nullptr;
}

[[noreturn]] void refuse_setting(std::string_view key) {
  std::vector<std::string_view> words = event_names();
  if (find_event(key)) wrong_call("'{}' is no option. Give it as event={}", key, key);
  for (const OptionInfo& option : all_options()) {
    if (find_setting(option.name) != nullptr) words.push_back(option.name);
  }
  wrong_call("'{}' is no option.{} Give the long names from `stacktap run --help-all`, as in event=cpu,file=app.json",
             key, report::did_you_mean(key, words));
}

}  // namespace

Plan Invocation::plan() const {
  PlanText text;
  for (const auto& [name, value] : given) add_to_plan({name, value}, text);
  Plan parsed;
  explain(parse_plan(text, parsed), text);
  if (const auto obstacle = parsed.outside == Outside::where_needed ? obstacle_to_agent() : std::nullopt)
    fail("{}. Use a newer kernel, or try --outside, which loads nothing", *obstacle);
  check_outside(parsed);
  std::vector<std::string> events;
  for (const Event event : parsed.events()) events.emplace_back(info_of(event).name);
  report::validate_for_recording(report, events);
  check_counters(parsed);
  return parsed;
}

Invocation parse_settings(std::string_view settings) {
  Invocation invocation;
  while (!settings.empty()) {
    const auto [key, value] = take_setting(settings, continues_list);
    if (key.empty() && value.empty()) continue;
    const OptionInfo* option = find_setting(key);
    if (option == nullptr) refuse_setting(key);
    if (value.empty() && option->needs_value())
      wrong_call("'{}' needs a value, as in {}={}", key, key, option->value_name);
    option->apply(invocation, value);
  }
  return invocation;
}

}  // namespace stacktap

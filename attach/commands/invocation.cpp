#include "attach/commands/invocation.h"

#include <fmt/format.h>

#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/perf_events.h"

namespace stacktap {
namespace {

void set_duration(Invocation& invocation, std::string_view value) {
  invocation.duration = parse_time(value, kSecond);
  if (invocation.duration.value_or(0) == 0)
    wrong_call("'{}' is no duration. Give one like 30, 0.5, 500ms or 2m", value);
}

void set_delay(Invocation& invocation, std::string_view value) {
  const auto delay = parse_time(value, kSecond);
  if (!delay) wrong_call("'{}' is no delay. Give one like 30, 500ms or 2m", value);
  invocation.delay = std::max<std::uint64_t>(*delay, 1);
}

void set_loop(Invocation& invocation, std::string_view value) {
  invocation.loop = parse_time(value, kSecond).value_or(0);
  if (invocation.loop < 100 * kMillisecond)
    wrong_call("'{}' is no period. Give one like 5s or 1m, and at least 100ms", value);
}

void set_keep(Invocation& invocation, std::string_view value) {
  invocation.keep = parse_size(value, 1000).value_or(0);
  if (invocation.keep == 0) wrong_call("'{}' is no number of files to keep. Give 1 or more", value);
}

std::string event_names() {
  std::vector<std::string_view> names;
  names.reserve(kEvents.size());
  for (const EventInfo& event : kEvents) names.push_back(event.name);
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

Plan Invocation::plan() const {
  Plan parsed;
  switch (parse_plan(
      {report.event, interval, frames, signal, no_children, report.live, is_continuous() || delay != 0, delay != 0},
      parsed)) {
    case PlanError::none:
      break;
    case PlanError::event:
      wrong_call("'{}' is no event. The events are: {}", report.event, event_names());
    case PlanError::too_many_events:
      wrong_call("at most {} events can be recorded at once", kMostEventsAtOnce);
    case PlanError::live:
      wrong_call("--live is for allocations. Add alloc to -e");
    case PlanError::interval:
      wrong_call(
          "'{}' is no interval for these events. Give one like 4ms, 100us or 512k for each; a bare number is "
          "nanoseconds, bytes or a count",
          interval);
    case PlanError::interval_too_small:
      wrong_call(
          "the interval '{}' would leave the program little time to run. The least is 50us for cpu, 100us for wall, "
          "and a hundredth of the default for a hardware counter; a bare number is nanoseconds, bytes or a count",
          interval);
    case PlanError::frames:
      wrong_call("'{}' is no capacity. Give {} to {} frames", frames, kFewestFrames, kMostFrames);
    case PlanError::signal:
      wrong_call(
          "'{}' is no signal to sample with. Give URG, PROF, VTALRM, USR1, USR2, PWR, WINCH, or 34 to 64 but not {}",
          signal, kGreetingSignal);
  }
  check_counters(parsed);
  return parsed;
}

const std::vector<OptionInfo>& all_options() {
  static const std::vector<OptionInfo> options = [] {
    std::vector<OptionInfo> table{
        {"event", 'e', "EVENT", "cpu (the default), wall, alloc, lock, page-faults, ...; a comma list records several",
         kSampling | kReporting, [](Invocation& to, std::string_view value) { to.report.event = value; }},
        {"interval", 'i', "INTERVAL", "Between samples: 4ms, 100us, 512k; a bare number is in the event's unit",
         kSampling, [](Invocation& to, std::string_view value) { to.interval = value; }},
        {"duration", 'd', "TIME", "How long to sample: 30, 0.5, 2m; a bare number is seconds", kScheduling,
         set_duration},
        {"delay", 0, "TIME", "Leave out this long at the start", kScheduling, set_delay},
        {"loop", 0, "TIME", "Write a file for each period of this length; in -f, %p is the pid and %t the time",
         kScheduling, set_loop},
        {"trigger", 0, "CONDITION", "Save the seconds around each spike, and before a crash: 'cpu>80%', 'rss>2G'",
         kScheduling, [](Invocation& to, std::string_view value) { to.trigger = value; }},
        {"keep", 0, "N", "With --loop or --trigger: remove all but the newest N files", kScheduling, set_keep},
        {"listen", 0, "ADDRESS", "PORT on loopback (default 6060), HOST:PORT, or :PORT for every interface", kServing,
         [](Invocation& to, std::string_view value) { to.listen = value; }},
        {"frames", 'b', "N", "Capacity of the stack table, in frames (default 1048576)", kSampling,
         [](Invocation& to, std::string_view value) { to.frames = value; }},
        {"signal", 0, "SIGNAL", "The signal to sample with (default URG)", kSampling,
         [](Invocation& to, std::string_view value) { to.signal = value; }},
        {"no-children", 0, "", "Leave out the target's child processes", kSampling,
         [](Invocation& to, std::string_view /*value*/) { to.no_children = true; }},
        {"trust-seccomp", 0, "", "Take it that a seccomp filter that cannot be read allows starting a process",
         kAttaching, [](Invocation& to, std::string_view /*value*/) { to.trust_seccomp = true; }},
        {"normalize", 0, "", "Scale AFTER to the duration of BEFORE; to its total if a file has no duration",
         kComparing,
         [](Invocation& to, std::string_view /*value*/) { to.diff.scaling = report::Scaling::by_duration; }},
        {"normalize-total", 0, "", "Scale AFTER to the total of BEFORE, and so compare shares", kComparing,
         [](Invocation& to, std::string_view /*value*/) { to.diff.scaling = report::Scaling::by_total; }},
        {"fail-above", 0, "PERCENT", "Exit 1 if the total or a function grew by more than this, and beyond noise",
         kComparing, [](Invocation& to, std::string_view value) { to.diff.fail_above = report::parse_percent(value); }},
        {"verbose", 'v', "", "Say what is being done", kAlways,
         [](Invocation& /*to*/, std::string_view /*value*/) { set_verbose(); }},
    };
    for (const report::Option& option : report::option_table()) {
      table.push_back({option.name, option.letter, option.value_name, option.help, kReporting,
                       [&option](Invocation& to, std::string_view value) { option.apply(to.report, value); }});
    }
    return table;
  }();
  return options;
}

Invocation parse_settings(std::string_view settings) {
  std::vector<std::pair<const OptionInfo*, std::string>> given;
  while (!settings.empty()) {
    const std::string_view item = take_item(settings, ',');
    std::string_view value = item;
    const std::string_view key = take_item(value, '=');
    const auto option = std::ranges::find(all_options(), key, &OptionInfo::name);
    const bool continues_list =
        !given.empty() && (given.back().first->name == "output" || given.back().first->name == "event" ||
                           given.back().first->name == "interval" || given.back().first->name == "state");
    if (option != all_options().end() && option->groups != kComparing) {
      if (value.empty() && !option->value_name.empty())
        wrong_call("'{}' needs a value, as in {}={}", key, key, option->value_name);
      given.emplace_back(&*option, value);
    } else if (continues_list) {
      given.back().second += fmt::format(",{}", item);
    } else if (!item.empty()) {
      wrong_call("'{}' is no option. Give the long names from `stacktap run --help`, as in event=cpu,file=app.json",
                 key);
    }
  }
  Invocation invocation;
  for (const auto& [option, value] : given) option->apply(invocation, value);
  return invocation;
}

}  // namespace stacktap

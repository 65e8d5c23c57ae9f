#include <fmt/format.h>

#include "attach/commands/invocation.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"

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

void add_targets(Invocation& invocation, std::string_view list) {
  do invocation.operands.emplace_back(take_item(list, ','));
  while (!list.empty());
}

template <std::string Invocation::*Field>
void set_text(Invocation& invocation, std::string_view value) {
  invocation.*Field = value;
}

bool is_on(std::string_view flag) { return parse_flag(flag).value_or(false); }

template <report::Scaling Scaling>
void set_scaling(Invocation& invocation, std::string_view value) {
  if (is_on(value)) invocation.diff.scaling = Scaling;
}

std::vector<OptionInfo> make_option_table() {
  std::vector<OptionInfo> table{
      {options::kEvent, kSampling | kReporting,
       [](Invocation& to, std::string_view value) { to.report.event = value; }},
      {options::kLive, kSampling | kReporting,
       [](Invocation& to, std::string_view value) { to.report.live = is_on(value); }},
      {options::kSpan, kSampling | kReporting,
       [](Invocation& to, std::string_view value) { to.report.filter.span = value; }},
      {options::kInterval, kSampling},
      {options::kFrequency, kSampling},
      {options::kFrames, kSampling},
      {options::kSignal, kSampling},
      {options::kNoChildren, kSampling},
      {options::kOutside, kSampling},
      {options::kKernel, kSampling},
      {{"duration", 'd', "TIME", "How long to sample: 30, 0.5, 2m; a bare number is seconds"},
       kScheduling,
       set_duration},
      {options::kDelay, kScheduling, set_delay},
      {options::kLoop, kScheduling, set_loop},
      {options::kTrigger, kScheduling, set_text<&Invocation::trigger>},
      {{"keep", 0, "N", "With --loop or --trigger: remove all but the newest N files"}, kScheduling, set_keep},
      {{"pid", 'p', "PID,...", "The processes, as in perf; several make one profile"}, kTargeting, add_targets},
      {{"trust-seccomp", 0, "", "Take it that a seccomp filter that cannot be read allows starting a process"},
       kAttaching,
       [](Invocation& to, std::string_view value) { to.trust_seccomp = is_on(value); }},
      {{"listen", 0, "ADDRESS", "PORT on loopback (default 6060), HOST:PORT, or :PORT for every interface"},
       kServing,
       set_text<&Invocation::listen>},
      {{"normalize", 0, "", "Scale AFTER to the duration of BEFORE; to its total if a file has no duration"},
       kComparing,
       set_scaling<report::Scaling::by_duration>},
      {{"normalize-total", 0, "", "Scale AFTER to the total of BEFORE, and so compare shares"},
       kComparing,
       set_scaling<report::Scaling::by_total>},
      {{"fail-above", 0, "PERCENT", "Exit 1 if the total or a function grew by more than this, and beyond noise"},
       kComparing,
       [](Invocation& to, std::string_view value) { to.diff.fail_above = report::parse_percent(value); }},
  };
  for (const report::Option& option : report::option_table()) {
    table.push_back({{option.name, option.letter, option.value_name, option.help},
                     kReporting,
                     [&option](Invocation& to, std::string_view value) { option.apply(to.report, value); }});
  }
  table.push_back(
      {{"verbose", 'v', "", "Say what is being done"}, kAlways, [](Invocation& /*to*/, std::string_view value) {
         if (is_on(value)) set_verbose();
       }});
  return table;
}

}  // namespace

void OptionInfo::apply(Invocation& invocation, std::string_view value) const {
  if (value_name.empty()) {
    if (!parse_flag(value)) wrong_call("'{}' is no value for the flag {}. Give none, or true or false", value, name);
    value = is_on(value) ? "true" : "false";
  }
  invocation.given.emplace_back(name, value);
  if (read) read(invocation, value);
}

const std::vector<OptionInfo>& all_options() {
  static const std::vector<OptionInfo> options = make_option_table();
  return options;
}

}  // namespace stacktap

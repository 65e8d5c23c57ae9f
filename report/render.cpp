// Hands a profile to the outputs that the options ask for.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "core/options/plan.h"
#include "report/analysis/filters/filters.h"
#include "report/analysis/filters/idle_leaves.h"
#include "report/analysis/time/time_range.h"
#include "report/model/labels.h"
#include "report/outputs.h"
#include "report/recording/pprof_names.h"
#include "report/report.h"
#include "report/symbols/rename.h"
#include "report/symbols/symbolizer.h"
#include "report/text/layout.h"
#include "report/text/printable.h"

namespace stacktap::report {
namespace {

/// Of a list, as given when recording, the first; unless an option is for one event alone.
std::string wanted_event(const std::vector<Event>& events, const ReportOptions& options) {
  std::string_view list = options.event;
  // The name of one of perf's events may hold commas.
  if (!options.live && std::ranges::count(events, list, &Event::name) > 0) return options.event;
  const bool picks_one = !list.empty() && list.find(',') == std::string_view::npos;
  if (options.live && (!picks_one || list == "alloc")) return kLiveBytes;
  if ((options.filter.hide_idle || !options.filter.states.empty()) && !picks_one) return "wall";
  return std::string(take_item(list, ','));
}

RangeUse range_use(const ReportOptions& options) {
  if (options.live || options.event == kLiveBytes) return RangeUse::live_blocks;
  const auto shows_activity = [](const ChosenOutput& chosen) {
    return chosen.output->name == "activity" || chosen.output->name == "csv";
  };
  return std::ranges::all_of(choose_outputs(options), shows_activity) ? RangeUse::activity : RangeUse::samples;
}

Index choose_event(const std::vector<Event>& events, const std::string& name) {
  if (events.empty()) throw std::runtime_error("the profile holds no event, so there is nothing to report");
  std::vector<std::string> recorded;
  for (Index index = 0; index < events.size(); ++index) {
    const auto alias = find_event(name);
    const std::string& own = events[index].name;
    if (name.empty() || own == name || own == event_of_sample_type(name) || (alias && own == info_of(*alias).name)) {
      return index;
    }
    recorded.push_back(printable(events[index].name));
  }
  if (name == kLiveBytes)
    throw std::runtime_error("the profile does not say what was freed: record with -e alloc --live");
  throw std::runtime_error(
      fmt::format("the profile holds no '{}' event: choose from {} with -e", name, join(recorded, ", ")));
}

}  // namespace

Profile symbolize(Snapshot snapshot) { return Symbolizer().symbolize(std::move(snapshot)); }

Index narrow(Profile& profile, const ReportOptions& options) {
  const Index event = choose_event(profile.run.events, wanted_event(profile.run.events, options));
  name_from_debug_files(profile, options.sources.debug_directories);
  select_time_range(profile, options.time, range_use(options));
  // A recording keeps every stack: a filter can be applied again, but not undone.
  if (wants_recording(options)) return event;
  if (!options.filter.show_idle) hide_idle_leaves(profile, event);
  apply_filters(profile, event, options.filter);
  return event;
}

void render(Profile profile, const ReportOptions& options, std::ostream& out) {
  const Index event = narrow(profile, options);
  std::string_view separator;
  for (const auto& [output, limit] : choose_outputs(options)) {
    out << separator;
    output->write({profile, event, limit, options.columns, describe_filters(options.filter)}, options, out);
    separator = "\n";
  }
}

}  // namespace stacktap::report

// Hands a profile to the outputs that the options ask for.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "core/options/plan.h"
#include "report/analysis/filters.h"
#include "report/analysis/idle_leaves.h"
#include "report/analysis/time_range.h"
#include "report/formats/pprof_names.h"
#include "report/model/labels.h"
#include "report/outputs.h"
#include "report/report.h"
#include "report/symbols/rename.h"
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
  if ((options.hide_idle || !options.states.empty()) && !picks_one) return "wall";
  return std::string(take_item(list, ','));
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

Index narrow(Profile& profile, const ReportOptions& options) {
  const Index event = choose_event(profile.run.events, wanted_event(profile.run.events, options));
  name_from_debug_files(profile, options);
  select_time_range(profile, options);
  // A recording keeps every stack: a filter can be applied again, but not undone.
  if (wants_recording(options)) return event;
  hide_idle_leaves(profile, event, options);
  apply_filters(profile, event, options);
  return event;
}

void render(Profile profile, const ReportOptions& options, std::ostream& out) {
  const Index event = narrow(profile, options);
  std::string_view separator;
  for (const auto& [output, limit] : choose_outputs(options)) {
    out << separator;
    output->write({profile, options, event, limit}, out);
    separator = "\n";
  }
}

}  // namespace stacktap::report

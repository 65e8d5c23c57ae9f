// Hands a profile to the outputs that the options ask for.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "report/analysis/filters.h"
#include "report/model/labels.h"
#include "report/outputs.h"
#include "report/report.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "stacktap/plan.h"

namespace stacktap::report {
namespace {

/// Of a list, as given when recording, the first; unless an option is for one event alone.
std::string wanted_event(const ReportOptions& options) {
  std::string_view list = options.event;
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
    if (name.empty() || events[index].name == name || (alias && events[index].name == info_of(*alias).name))
      return index;
    recorded.push_back(printable(events[index].name));
  }
  if (name == kLiveBytes)
    throw std::runtime_error("the profile does not say what was freed: record with -e alloc --live");
  throw std::runtime_error(
      fmt::format("the profile holds no '{}' event: choose from {} with -e", name, join(recorded, ", ")));
}

}  // namespace

void render(const Profile& profile, const ReportOptions& options, std::ostream& out) {
  const Index event = choose_event(profile.run.events, wanted_event(options));
  const auto filtered = apply_filters(profile, event, options);
  std::string_view separator;
  for (const auto& [output, limit] : choose_outputs(options)) {
    out << separator;
    // A recording keeps everything: the filter can be applied again, but not undone.
    output->write({filtered && output->write != write_recording ? *filtered : profile, options, event, limit}, out);
    separator = "\n";
  }
}

}  // namespace stacktap::report

// Hands a profile to the outputs that the options ask for.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "report/outputs.h"
#include "report/report.h"
#include "report/text/layout.h"
#include "report/text/printable.h"

namespace stacktap::report {
namespace {

Index choose_event(const std::vector<Event>& events, const std::string& name) {
  if (events.empty()) throw std::runtime_error("the profile holds no event, so there is nothing to report");
  std::vector<std::string> recorded;
  for (Index index = 0; index < events.size(); ++index) {
    if (name.empty() || events[index].name == name) return index;
    recorded.push_back(printable(events[index].name));
  }
  throw std::runtime_error(
      fmt::format("the profile holds no '{}' event: choose from {} with -e", name, join(recorded, ", ")));
}

}  // namespace

void render(const Profile& profile, const ReportOptions& options, std::ostream& out) {
  const Index event = choose_event(profile.run.events, options.event);
  std::string_view separator;
  for (const auto& [output, limit] : choose_outputs(options)) {
    out << separator;
    output->write({profile, options, event, limit}, out);
    separator = "\n";
  }
}

}  // namespace stacktap::report

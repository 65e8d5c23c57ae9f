// The process hardly ran, so what matters is where it waits.
#include <fmt/core.h>

#include "report/analysis/findings/rules.h"
#include "report/analysis/own/waits.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"

namespace stacktap::report::rules {

std::string hardly_ran(const Evidence& evidence) {
  constexpr double kMostCores = 0.2;
  const Counts& counts = evidence.counts.program;
  // Time on a run queue is no idling, but on a crowded machine every brief waking brings some.
  if (evidence.cores(counts[Metric::cpu]) > kMostCores || evidence.cores(counts[Metric::queued]) > 2 * kMostCores ||
      was_throttled(evidence))
    return "";
  const Profile& profile = evidence.profile;
  const std::string ran =
      fmt::format("The process hardly ran ({} of a core)", format_share(evidence.cores(counts[Metric::cpu])));
  const std::vector<WaitPlace> places = wait_places(profile, evidence.event);
  const bool is_wall = profile.run.events[evidence.event].name == "wall";
  if (places.empty()) return ran + (is_wall ? "." : ". -e wall shows where it waits.");

  const WaitPlace& place = places.front();
  const OwnCall call = place.stack == kNone ? OwnCall() : evidence.calls[place.stack];
  const std::string caller =
      call.function == kNone ? "" : ", called from " + describe_function(profile, call.function, call.line);
  return fmt::format("{}: it is {}{}. {}", ran, printable(place.state), caller,
                     is_wall ? "-o breakdown lists every wait." : "-e wall times every wait.");
}

}  // namespace stacktap::report::rules

#include "report/page/phrases.h"

#include <fmt/core.h>

#include "report/model/imported.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"

namespace stacktap::report::page {

std::string title_of(const Run& run) { return run.command.empty() ? "Profile" : printable(run.command); }

std::string summary_line(const Request& request, const Health& health) {
  const Run& run = request.profile.run;
  const report::Event& event = run.events[request.event];
  const std::string amount = format_weight(request, health.total.weight);
  std::string line = fmt::format("{} {}{}", amount, outward_unit(event) == "count" ? "" : "of ", printable(event.name));
  if (run.duration > 0) line += " in " + format_duration(run.duration);
  if (run.duration > 0 && event.name == "cpu" && measures_time(event)) {
    line += fmt::format(" ({:.2f} cores)", share(health.total.weight, run.duration));
  }
  if (const std::string tasks = describe_tasks(run); !tasks.empty()) line += ", " + tasks;
  return line;
}

std::string health_line(const Request& request, const Health& health) {
  if (health.total.samples == 0) return no_samples_message(request);
  if (const report::Event& event = request.profile.run.events[request.event]; is_imported(event)) {
    return fmt::format("Health: {}{} named; {}",
                       counts_samples(event) ? format_count(health.total.samples, "sample") + ", " : "",
                       format_share(health.named_share), printable(event.source));
  }
  return fmt::format("Health: {}{}, {} rooted, {} named, {} lost", format_count(health.total.samples, "sample"),
                     health.rate ? " at " + format_rate(*health.rate) : "", format_share(health.rooted_share),
                     format_share(health.named_share), format_count(health.lost));
}

}  // namespace stacktap::report::page

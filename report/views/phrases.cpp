#include "report/views/phrases.h"

#include <fmt/core.h>

#include <set>

#include "report/model/imported.h"
#include "report/model/labels.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"

namespace stacktap::report {

std::size_t page_width(const Request& request) { return request.columns > 0 ? request.columns : kUsualColumns; }

std::string no_samples_message(const Request& request) {
  const Run& run = request.profile.run;
  if (!request.filters.empty()) {
    return fmt::format("No {} samples are left by {}.", printable(run.events[request.event].name),
                       printable(request.filters));
  }
  if (is_imported(run.events[request.event])) {
    return fmt::format("The file holds no samples of {}.", printable(run.events[request.event].name));
  }
  if (run.events[request.event].name == "lock") {
    return fmt::format("No thread waited for a lock in {}. -e wall shows every kind of waiting.",
                       format_duration(run.duration));
  }
  if (run.events[request.event].name == kLiveBytes) {
    return fmt::format("No sampled block is still allocated after {}. A smaller -i finds smaller leaks.",
                       format_duration(run.duration));
  }
  return fmt::format("No {} samples in {}: the program was idle or ended too soon. Profile for longer, or under load.",
                     printable(run.events[request.event].name), format_duration(run.duration));
}

std::string format_weight(const Request& request, std::uint64_t weight) {
  return format_amount(weight, request.profile.run.events[request.event].unit);
}

std::string format_error(const Health& health, const Cost& part) {
  return part.samples == 0 || health.exact ? "-" : fmt::format("{:.1f}", 100 * health.sampling_error(part));
}

// A process that calls exec has an entry per image, and so has its thread: count ids.
std::string describe_tasks(const Run& run) {
  std::set<std::int32_t> pids;
  std::set<std::pair<std::int32_t, std::string_view>> threads;  // An imported thread may have only a name.
  for (const Process& process : run.processes) pids.insert(process.pid);
  for (const Thread& thread : run.threads) threads.emplace(thread.tid, thread.tid == 0 ? thread.name.c_str() : "");
  std::vector<std::string> counts;
  if (!pids.empty()) counts.push_back(format_count(pids.size(), "process"));
  if (!threads.empty()) counts.push_back(format_count(threads.size(), "thread"));
  return join(counts, ", ");
}

std::string other_events_note(const Request& request) {
  const auto& events = request.profile.run.events;
  std::vector<std::string> names;
  for (Index index = 0; index < events.size(); ++index) {
    if (index != request.event) names.push_back(printable(events[index].name));
  }
  return names.empty() ? "" : fmt::format("Also recorded: {}. Choose with -e.", join(names, ", "));
}

}  // namespace stacktap::report

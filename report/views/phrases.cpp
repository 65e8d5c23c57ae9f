#include "report/views/phrases.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "report/analysis/breakdown.h"
#include "report/analysis/kernel_counts.h"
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
  const Event& event = run.events[request.event];
  const std::string duration = format_duration(run.duration);
  if (event.name == "lock") {
    return fmt::format(
        "No wait for a lock was seen in {}. Spin locks, file locks, and locks that park a goroutine or a task cannot "
        "be "
        "seen, and brief waits on bare futexes can be missed. -e wall shows every sleep.",
        duration);
  }
  if (event.name == kLockHolders)
    return fmt::format("No thread was seen to release a lock that another waited for in {}. See -e lock.", duration);
  if (event.name == kLiveBytes)
    return fmt::format("No sampled block is still allocated after {}. A smaller -i finds smaller leaks.", duration);
  if (base_name(event) == "alloc") {
    return fmt::format(
        "No allocation was sampled in {}. A smaller -i finds smaller amounts. Only calls that reach a shared "
        "allocator through a hook are seen.",
        duration);
  }
  constexpr std::uint64_t kIntervalsThatYieldASample = 10;
  const std::uint64_t weight = assess(request.profile, request.event).total.weight;
  const bool is_unsampled = event.interval != 0 && weight > kIntervalsThatYieldASample * event.interval;
  return fmt::format("No {} samples in {}{}", printable(event.name), duration,
                     is_unsampled ? fmt::format(", although {} was measured.", format_weight(request, weight))
                                  : ". Profile for longer, under more load, or with a smaller -i.");
}

std::string measured_line(const Request& request, const Health& health) {
  constexpr std::size_t kLongestEventName = 40;
  const Run& run = request.profile.run;
  const Event& event = run.events[request.event];
  std::string line =
      fmt::format("{}{} {}", format_weight(request, health.total.weight), outward_unit(event) == "count" ? "" : " of",
                  clip_end(printable(event.name), kLongestEventName));
  if (run.duration > 0) line += " in " + format_duration(run.duration);
  if (event.name == "cpu" && measures_time(event) && run.duration > 0)
    line += fmt::format(" ({:.2f} cores)", share(health.total.weight, run.duration));
  for (Index index = 0; index < run.events.size(); ++index) {
    if (event.name != "alloc" || run.events[index].name != kAllocatedObjects) continue;
    line += fmt::format(" (about {})", format_count(assess(request.profile, index).total.weight, "block"));
  }
  const std::string tasks = describe_tasks(run);
  return tasks.empty() ? line : line + ", " + tasks;
}

std::string health_line(const Request& request, const Health& health) {
  constexpr std::uint64_t kFewestForARate = 10;
  if (health.total.samples == 0) return no_samples_message(request);
  const Event& event = request.profile.run.events[request.event];
  const std::string samples =
      format_count(health.total.samples, "sample") +
      (health.rate && health.total.samples >= kFewestForARate ? " at " + format_rate(*health.rate) : "");
  if (is_imported(event)) {
    return fmt::format("Health: {}{} named; {}", counts_samples(event) ? samples + ", " : "",
                       format_share(health.named_share), printable(event.source));
  }
  return fmt::format("Health: {}, {} rooted, {} named, {} lost", samples, format_share(health.rooted_share),
                     format_share(health.named_share), format_count(health.lost));
}

std::string only_lock_note(const Request& request) {
  const auto [subject, rows] = break_down(request.profile.run, request.event);
  const bool has_one = subject == "locks" && std::ranges::all_of(rows, [&first = rows](const Breakdown::Row& row) {
                         return row.text == first.front().text;
                       });
  return has_one ? fmt::format("Every wait is for {}.", printable(rows.front().text)) : "";
}

std::string format_weight(const Request& request, std::uint64_t weight) {
  return format_amount(weight, request.profile.run.events[request.event].unit);
}

std::string format_error(const Health& health, const Cost& part) {
  return part.samples == 0 || health.exact ? "-" : fmt::format("{:.1f}", 100 * health.sampling_error(part));
}

// A process that calls exec has an entry per image, and so has its thread: count ids. Only threads with samples are
// among the run's own, but every process has one with its id.
std::string describe_tasks(const Run& run) {
  std::set<std::int32_t> pids;
  std::set<std::pair<std::int32_t, std::string_view>> threads;  // An imported thread may have only a name.
  for (const Process& process : run.processes) pids.insert(process.pid);
  for (const Thread& thread : run.threads) threads.emplace(thread.tid, thread.tid == 0 ? thread.name.c_str() : "");
  for (const ProcessLife& process : run.activity.processes) {
    pids.insert(process.pid);
    threads.emplace(process.pid, "");
  }
  for (const ThreadLife& thread : run.activity.threads) {
    if (thread.name != kAgentThread) threads.emplace(thread.tid, "");
  }
  std::vector<std::string> counts;
  if (!pids.empty()) counts.push_back(format_count(pids.size(), "process"));
  if (!threads.empty()) counts.push_back(format_count(std::max(threads.size(), pids.size()), "thread"));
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

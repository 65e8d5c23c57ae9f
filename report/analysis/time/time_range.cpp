#include "report/analysis/time/time_range.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <map>
#include <stdexcept>

#include "report/analysis/time/time_point.h"
#include "report/model/cost.h"
#include "report/model/drop_unused.h"
#include "report/model/labels.h"
#include "report/model/spans.h"
#include "report/text/quantities.h"

namespace stacktap::report {
namespace {

struct Range {
  std::uint64_t from;
  std::uint64_t to;
};

std::string describe_span(const Run& run, std::uint64_t from) {
  std::string span =
      fmt::format("{} to {}", format_time_argument(run, {}, from), format_time_argument(run, {}, run.duration));
  if (run.start_time == 0) return span;
  const TimeOptions by_clock{.clock = true};
  return fmt::format("{} ({} to {})", span, format_time(run, by_clock, from), format_time(run, by_clock, run.duration));
}

Range resolve_range(const Run& run, const TimeOptions& options) {
  const auto duration = static_cast<std::int64_t>(run.duration);
  const std::int64_t from = options.from.empty() ? 0 : TimePoint("from", options.from).in(run);
  const std::int64_t to = options.to.empty() ? duration : TimePoint("to", options.to).in(run);
  const Range range{static_cast<std::uint64_t>(std::clamp<std::int64_t>(from, 0, duration)),
                    static_cast<std::uint64_t>(std::clamp<std::int64_t>(to, 0, duration))};
  if (range.from < range.to) return range;
  const char* fault = "lies outside the recording";
  if (!options.from.empty() && !options.to.empty() && from >= to) fault = from == to ? "is empty" : "is backwards";
  throw std::invalid_argument(fmt::format("the range from {} to {} {}. The recording spans {}",
                                          options.from.empty() ? "the start" : options.from,
                                          options.to.empty() ? "the end" : options.to, fault, describe_span(run, 0)));
}

/// Leaves the samples of the range, and the part of each wait that falls in it.
void cut_timeline(Run& run, Range range) {
  const std::vector<bool> waits = totals_of_waits(run);
  const std::uint64_t end =
      range.to == run.duration ? UINT64_MAX : range.to;  // The last sample may be at the very end.
  auto kept = run.timeline.begin();
  for (TimedSample sample : run.timeline) {
    if (sample.time < range.from) continue;
    if (waits[sample.total] && sample.weight != 0) {
      const std::uint64_t began = std::max(sample.time - std::min(sample.time, sample.weight), range.from);
      if (std::min(sample.time, end) <= began) continue;
      sample.weight = std::min(sample.time, end) - began;
      sample.time = std::min(sample.time, end - 1);
    } else if (sample.time >= end) {
      continue;
    }
    sample.time -= range.from;
    *kept++ = sample;
  }
  run.timeline.erase(kept, run.timeline.end());
}

std::vector<Cost> costs_on_timeline(const Run& run) {
  std::vector<Cost> costs(run.totals.size());
  for (const TimedSample& sample : run.timeline) costs[sample.total] += {1, sample.weight};
  return costs;
}

std::uint64_t scaled(std::uint64_t amount, double factor) {
  return static_cast<std::uint64_t>(std::ceil(static_cast<double>(amount) * std::min(factor, 1.0)));
}

/// Sentences on what no range can hold.
std::vector<std::string> describe_timeless(const Run& run) {
  constexpr double kWorthSaying = 0.02;
  const std::vector<Cost> costs = costs_on_timeline(run);
  std::vector<std::uint64_t> timed;
  std::vector<std::uint64_t> all;
  for (const Event& event : run.events) timed.push_back(event.unread_timed), all.push_back(event.unread);
  for (std::size_t index = 0; index < costs.size(); ++index) {
    timed[run.totals[index].event] += costs[index].weight;
    all[run.totals[index].event] += run.totals[index].weight;
  }
  std::vector<std::string> notes;
  for (std::size_t index = 0; index < all.size(); ++index) {
    const Event& event = run.events[index];
    const double timeless = share(all[index] - std::min(all[index], timed[index]), all[index]);
    if (event.name == kLiveBytes) {
      notes.push_back(fmt::format("{} has no times, so it is that of the whole run.", kLiveBytes));
    } else if (event.name != kAllocatedObjects && timeless >= kWorthSaying && run.timeline_start == 0) {
      notes.push_back(fmt::format("{} of the whole run's {} has no times, and is in no range.", format_share(timeless),
                                  event.name));
    }
  }
  return notes;
}

void check_covered(const Run& run, Range range, RangeUse use) {
  if (use == RangeUse::live_blocks)
    throw std::invalid_argument("what was not freed has no times: leave out --live, or --from and --to");
  if (range.from >= run.timeline_start || use == RangeUse::activity) return;
  throw std::runtime_error(
      fmt::format("the timeline has dropped its oldest samples, and covers only {}. Give a range within that, or none "
                  "for the exact totals of the whole run",
                  describe_span(run, run.timeline_start)));
}

}  // namespace

std::string format_time(const Run& run, const TimeOptions& options, std::uint64_t time) {
  time += options.clock ? static_cast<std::uint64_t>(run.start_time) : run.offset;
  if (!options.clock) return fmt::format("{}.{:06}", time / kNanosecondsPerSecond, time % kNanosecondsPerSecond / 1000);
  const auto seconds = static_cast<std::time_t>(time / kNanosecondsPerSecond);
  std::tm local{};
  localtime_r(&seconds, &local);
  std::array<char, 32> date{};
  static_cast<void>(std::strftime(date.data(), date.size(), "%F %T", &local));
  return fmt::format("{}.{:06}", date.data(), time % kNanosecondsPerSecond / 1000);
}

std::string format_time_argument(const Run& run, const TimeOptions& options, std::uint64_t time) {
  std::string text = format_time(run, options, time);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  std::ranges::replace(text, ' ', 'T');
  return options.clock ? text : text + 's';
}

void require_timeline(const Run& run, std::string_view what) {
  const bool has_samples = std::ranges::any_of(run.totals, [](const Total& total) { return total.samples != 0; });
  const bool has_unread = std::ranges::any_of(run.events, [](const Event& event) { return event.unread_timed != 0; });
  if (!run.timeline.empty() || has_unread || (!has_samples && run.duration != 0)) return;
  throw std::runtime_error(
      fmt::format("{} needs the time of each sample, and this profile has no timeline. stacktap's recordings and perf "
                  "script's output have one, unless too many are merged",
                  what));
}

std::vector<bool> totals_of_waits(const Run& run) {
  std::vector<bool> waits;
  for (const Total& total : run.totals) waits.push_back(is_wait(run, total));
  return waits;
}

std::vector<Index> totals_scaled_by(const Run& run) {
  const auto place = [](const Total& total) { return std::tuple(total.stack, total.thread, total.labels); };
  const std::vector<bool> waits = totals_of_waits(run);
  std::vector<Index> scaled_by(run.totals.size(), kNone);
  std::map<std::tuple<Index, Index, Index>, Index> allocations;
  for (Index index = 0; index < scaled_by.size(); ++index) {
    if (waits[index]) scaled_by[index] = index;
    if (run.events[run.totals[index].event].name == "alloc") allocations[place(run.totals[index])] = index;
  }
  for (Index index = 0; index < scaled_by.size(); ++index) {
    if (run.events[run.totals[index].event].name != kAllocatedObjects) continue;
    if (const auto bytes = allocations.find(place(run.totals[index])); bytes != allocations.end()) {
      scaled_by[index] = bytes->second;
    }
  }
  return scaled_by;
}

void recount_totals(Run& run) {
  const std::vector<Index> scaled_by = totals_scaled_by(run);
  const std::vector<Cost> costs = costs_on_timeline(run);
  const std::vector<Total> whole = run.totals;
  for (Index index = 0; index < costs.size(); ++index) {
    Total& total = run.totals[index];
    if (run.events[total.event].name == kLiveBytes) continue;
    const Index other = scaled_by[index];
    const double kept = other == kNone ? 0 : share(costs[other].weight, whole[other].weight);
    total.samples = std::max(costs[index].samples, scaled(total.samples, kept));
    total.weight = other == kNone || other == index ? costs[index].weight : scaled(total.weight, kept);
  }
}

void check_time_options(const TimeOptions& options) {
  if (!options.from.empty()) static_cast<void>(TimePoint("from", options.from));
  if (!options.to.empty()) static_cast<void>(TimePoint("to", options.to));
}

void select_time_range(Profile& profile, const TimeOptions& options, RangeUse use) {
  Run& run = profile.run;
  if (options.clock && run.start_time == 0)
    throw std::invalid_argument("the profile has no date, so its times are from its start: leave out --clock");
  if (options.times) require_timeline(run, "--times");
  if (options.from.empty() && options.to.empty()) return;
  if (!run.activity.recorded() || use != RangeUse::activity) require_timeline(run, "a time range");
  const Range range = resolve_range(run, options);
  if (range.from == 0 && range.to == run.duration) return;
  check_covered(run, range, use);

  std::vector<std::string> notes = describe_timeless(run);
  notes.insert(notes.begin(),
               fmt::format("This is {} to {} of a run of {}.", format_time_argument(run, options, range.from),
                           format_time_argument(run, options, range.to), format_duration(run.duration)));
  run.notes.insert(run.notes.begin(), notes.begin(), notes.end());
  cut_timeline(run, range);
  cut_spans(run, range.from, range.to);
  recount_totals(run);
  run.activity = activity_between(run.activity, range.from, range.to);
  if (run.start_time != 0) run.start_time += static_cast<std::int64_t>(range.from);
  run.offset += range.from;
  run.duration = range.to - range.from;
  run.timeline_start = std::clamp(run.timeline_start, range.from, range.to) - range.from;
  run.waits.clear();  // They have no times.
  run.heap = {};
  drop_unused(profile);
}

}  // namespace stacktap::report

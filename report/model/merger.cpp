#include "report/model/merger.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/model/imported.h"
#include "report/model/labels.h"
#include "report/model/spans.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kMostNotes = 100;

/// It keeps what limits the claims that a report may make.
std::string merged_source(const Event& a, const Event& b) {
  if (a.source == b.source) return a.source;
  if (a.source.starts_with(kFromMacosSample) && b.source.starts_with(kFromMacosSample)) return kFromMacosSample;
  if (!is_imported(a) && !is_imported(b)) return "several sources";
  return fmt::format("{} {}{}", kImported, is_imported(a) && is_imported(b) ? "from several sources" : "in part",
                     counts_samples(a) && counts_samples(b) ? "" : kUncounted);
}

}  // namespace

std::vector<Index> Merger::add_events(const Run& run) {
  std::vector<Index> events;
  for (const Event& event : run.events) {
    events.push_back(events_.intern({event.name, std::string(outward_unit(event))},
                                    {event.name, event.unit, event.interval, event.source}));
    Event& merged = events_[events.back()];
    if (has_fractions(event) && !has_fractions(merged)) {
      totals_.multiply_weights(events.back(), kMillion);
      merged.unit = event.unit;
    }
    if (merged.interval != event.interval) merged.interval = 0;
    merged.source = merged_source(merged, event);
    for (const Loss& loss : event.losses) add_loss(merged.losses, loss);
    merged.unread += event.unread;
    merged.unread_timed += event.unread_timed;
    merged.thinning = std::max(merged.thinning, event.thinning);
  }
  return events;
}

// Every run of a command has new ids, and so new totals for the same stacks.
std::vector<Index> Merger::add_threads(const Run& run) {
  const bool is_crowded = totals_.size() > std::max(limits_.totals, 2 * stacks_.nodes().size());
  std::vector<Index> processes;
  for (Process process : run.processes) {
    if (is_crowded && !processes_.contains({process.pid, process.name})) process.pid = 0;
    processes.push_back(processes_.intern({process.pid, process.name}, process));
  }
  std::vector<Index> threads;
  for (Thread thread : run.threads) {
    thread.process = translate(processes, thread.process);
    if (is_crowded && !threads_.contains({thread.process, thread.tid, thread.name})) {
      thread.tid = 0;
      dropped_ids_ = true;
    }
    threads.push_back(threads_.intern({thread.process, thread.tid, thread.name}, thread));
  }
  return threads;
}

void Merger::add_traces(const Run& run, const std::vector<Index>& locations) {
  std::vector<Index> stretches;
  for (Stretch stretch : run.stretches) {
    for (Index& location : stretch) location = locations[location];
    stretches.push_back(stretches_.intern({stretch}, stretch));
  }
  for (Trace trace : run.traces) {
    for (Index& stretch : trace) stretch = stretches[stretch];
    traces_.push_back(std::move(trace));
  }
}

std::vector<Index> Merger::add_stacks(const Run& run, const std::vector<Index>& locations) {
  std::vector<Index> stacks;
  for (const StackNode& node : run.stacks) {
    stacks.push_back(stacks_.intern(translate(stacks, node.parent), locations[node.location]));
  }
  return stacks;
}

std::vector<Index> Merger::add_totals(const Profile& profile, const std::vector<Index>& threads) {
  const auto events = add_events(profile.run);
  const auto locations = code_.add(profile);
  const auto stacks = add_stacks(profile.run, locations);
  const auto first_trace = static_cast<Index>(traces_.size());
  add_traces(profile.run, locations);
  std::vector<Index> labels;
  for (const Labels& set : profile.run.labels) labels.push_back(labels_.intern({set}, set));

  const Run& run = profile.run;
  const auto translated = [&](Total total) {
    total.stack = translate(stacks, total.stack);
    total.thread = translate(threads, total.thread);
    total.labels = translate(labels, total.labels);
    if (total.trace != kNone) total.trace += first_trace;
    return total;
  };
  for (const Total& wait : run.waits) waits_.add(translated(wait));
  std::vector<Total> live;
  std::vector<Index> totals;
  for (Total total : run.totals) {
    const Event& event = run.events[total.event];
    total = translated(total);
    total.event = events[total.event];
    if (has_fractions(events_[total.event]) && !has_fractions(event)) {
      total.weight = std::min(total.weight, UINT64_MAX / kMillion) * kMillion;
    }
    const bool is_level = event.name == kLiveBytes && !run.processes.empty();
    if (is_level) live.push_back(total);
    totals.push_back(is_level ? kNone : totals_.add(total));
  }
  if (std::ranges::count(run.events, kLiveBytes, &Event::name) == 0) {
    heap_.add_unwatched();
  } else if (!run.processes.empty()) {
    LiveBlocks& latest = live_[{run.command, std::ranges::min(run.processes, {}, &Process::pid).pid}];
    const std::uint64_t end = run.start_time + run.duration;
    if (end >= latest.time) latest = {end, std::move(live)};
    std::vector<Total> places = run.heap.places;
    std::ranges::transform(places, places.begin(), translated);
    heap_.add(run, places);
  }
  return totals;
}

void Merger::add_times(const Run& run, const std::vector<Index>& totals, const std::vector<Index>& threads) {
  auto start = static_cast<std::uint64_t>(run.start_time);
  if (start == 0) {
    start = undated_duration_;
    undated_duration_ = std::min<std::uint64_t>(undated_duration_ + run.duration, INT64_MAX);
    ++undated_;
  } else {
    start_ = std::min(start_, start);
    end_ = std::max(end_, start + run.duration);
  }
  if (run.timeline_start != 0) timeline_start_ = std::max(timeline_start_, start + run.timeline_start);
  merge_spans(spans_, run.spans, start, threads, limits_.calls);

  dropped_timeline_ = dropped_timeline_ || timeline_.size() + run.timeline.size() > limits_.timed_samples;
  if (dropped_timeline_) {
    timeline_ = std::vector<TimedSample>();
  } else {
    for (const TimedSample& sample : run.timeline) {
      if (totals[sample.total] == kNone) continue;
      timeline_.push_back({sample.time + start, sample.weight, totals[sample.total], sample.cpu});
    }
  }
  dropped_activity_ = dropped_activity_ || activity_.usages.size() + run.activity.usages.size() > limits_.usages;
  if (dropped_activity_) {
    activity_ = Activity();
  } else {
    merge_activity(activity_, run.activity, static_cast<std::int64_t>(start));
  }
}

void Merger::add(const Profile& profile) {
  const auto threads = add_threads(profile.run);
  add_times(profile.run, add_totals(profile, threads), threads);
  commands_.add(profile.run.command);
  method_ = method_ | profile.run.method;
  target_user_ = weaker_of(target_user_, profile.run.target_user);
  for (const std::string& note : profile.run.notes) {
    if (notes_.size() <= kMostNotes) notes_.add(note);
  }
  ++profiles_;
}

std::vector<std::string> Merger::take_notes(std::size_t commands) {
  auto notes = notes_.strings();
  if (notes.size() > kMostNotes) notes.back() = "The profiles have more notes, which are left out.";
  std::vector<std::string> own;
  if (profiles_ > 1) {
    own.push_back(fmt::format("Merged from {} profiles{}{}.", profiles_,
                              commands > 1 ? fmt::format(" of {} commands", commands) : "",
                              undated_ + 1 < profiles_ ? "; the duration includes any gaps between them" : ""));
  }
  if (dropped_timeline_ || dropped_activity_) {
    own.push_back(
        fmt::format("The merged {} was too long to keep; the totals are whole. To see it, give --from or fewer files.",
                    !dropped_activity_  ? "timeline"
                    : dropped_timeline_ ? "timeline, with its activity,"
                                        : "activity"));
  }
  if (dropped_ids_)
    own.emplace_back("There were too many threads to keep apart: those with id 0 stand for all of one name.");
  notes.insert(notes.begin(), own.begin(), own.end());
  return notes;
}

Profile Merger::finish() && {
  if (profiles_ == 0) return {};
  for (const auto& [run, blocks] : live_) {
    for (const Total& total : blocks.totals) totals_.add(total);
  }
  if (undated_ == profiles_) start_ = 0;
  const auto commands = commands_.strings();
  auto notes = take_notes(commands.size());
  if (undated_ > 0 && undated_ < profiles_ && !timeline_.empty()) {
    notes.emplace_back("Only some of the profiles have a date, so there is no timeline.");
    timeline_.clear();
  }
  for (TimedSample& sample : timeline_) sample.time -= start_;
  if (!std::ranges::is_sorted(timeline_, {}, &TimedSample::time))
    std::ranges::stable_sort(timeline_, {}, &TimedSample::time);
  for (Span& span : spans_) {
    for (Call& call : span.calls) call.end -= std::min(call.end, start_);
  }
  Activity activity;
  merge_activity(activity, activity_, -static_cast<std::int64_t>(start_));
  Profile merged = std::move(code_).take();
  merged.run = {.command = commands.front(),
                .start_time = static_cast<std::int64_t>(start_),
                .duration = std::min<std::uint64_t>(end_ - start_ + undated_duration_, INT64_MAX),
                .events = std::move(events_).take(),
                .processes = std::move(processes_).take(),
                .threads = std::move(threads_).take(),
                .labels = std::move(labels_).take(),
                .stacks = std::move(stacks_).take(),
                .totals = std::move(totals_).take(),
                .timeline = std::move(timeline_),
                .notes = std::move(notes),
                .activity = std::move(activity),
                .timeline_start = std::max(timeline_start_, start_) - start_,
                .waits = std::move(waits_).take(),
                .target_user = std::move(target_user_),
                .method = method_,
                .spans = std::move(spans_),
                .heap = live_.size() == 1 ? std::move(heap_).finish() : HeapHistory(),
                .stretches = std::move(stretches_).take(),
                .traces = std::move(traces_)};
  return merged;
}

}  // namespace stacktap::report

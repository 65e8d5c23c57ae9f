#include "report/model/merger.h"

#include <fmt/core.h>

#include <algorithm>

namespace stacktap::report {
namespace {

Index translate(const std::vector<Index>& new_indexes, Index old_index) {
  return old_index == kNone ? kNone : new_indexes[old_index];
}

void add_loss(std::vector<Loss>& losses, const Loss& loss) {
  const auto same = std::ranges::find(losses, loss.reason, &Loss::reason);
  if (same == losses.end()) {
    losses.push_back(loss);
  } else {
    same->samples += loss.samples;
  }
}

}  // namespace

std::vector<Index> Merger::add_events(const Run& run) {
  std::vector<Index> events;
  for (const Event& event : run.events) {
    events.push_back(events_.intern({event.name, event.unit}, {event.name, event.unit, event.interval, event.source}));
    Event& merged = events_[events.back()];
    if (merged.interval != event.interval) merged.interval = 0;
    if (merged.source != event.source) merged.source = "several sources";
    for (const Loss& loss : event.losses) add_loss(merged.losses, loss);
  }
  return events;
}

std::vector<Index> Merger::add_threads(const Run& run) {
  std::vector<Index> processes;
  for (const Process& process : run.processes) {
    processes.push_back(processes_.intern({process.pid, process.name}, process));
  }
  std::vector<Index> threads;
  for (Thread thread : run.threads) {
    thread.process = translate(processes, thread.process);
    threads.push_back(threads_.intern({thread.process, thread.tid, thread.name}, thread));
  }
  return threads;
}

std::vector<Index> Merger::add_locations(const Profile& profile) {
  std::vector<Index> modules;
  for (const Module& module : profile.modules) {
    modules.push_back(modules_.intern({module.path, module.build_id}, module));
  }
  std::vector<Index> files;
  for (const std::string& file : profile.files) files.push_back(files_.intern({file}, file));
  std::vector<Index> functions;
  for (Function function : profile.functions) {
    function.module = translate(modules, function.module);
    function.declared.file = translate(files, function.declared.file);
    functions.push_back(functions_.intern({function.module, function.name, function.declared.file}, function));
  }
  std::vector<Index> locations;
  for (Location location : profile.locations) {
    location.module = translate(modules, location.module);
    for (Index& function : location.functions) function = functions[function];
    for (SourceLine& line : location.lines) line.file = translate(files, line.file);
    locations.push_back(
        locations_.intern({location.module, location.address, location.functions, location.lines}, location));
  }
  return locations;
}

std::vector<Index> Merger::add_stacks(const Profile& profile) {
  const auto locations = add_locations(profile);
  std::vector<Index> stacks;
  for (const StackNode& node : profile.run.stacks) {
    stacks.push_back(stacks_.intern(translate(stacks, node.parent), locations[node.location]));
  }
  return stacks;
}

std::vector<Index> Merger::add_totals(const Profile& profile) {
  const auto events = add_events(profile.run);
  const auto threads = add_threads(profile.run);
  const auto stacks = add_stacks(profile);
  std::vector<Index> labels;
  for (const Labels& set : profile.run.labels) labels.push_back(labels_.intern({set}, set));

  std::vector<Index> totals;
  for (const Total& total : profile.run.totals) {
    const Total empty{.event = events[total.event],
                      .stack = translate(stacks, total.stack),
                      .thread = translate(threads, total.thread),
                      .labels = translate(labels, total.labels)};
    totals.push_back(totals_.intern({empty.stack, empty.thread, empty.event, empty.labels, total.samples == 0}, empty));
    totals_[totals.back()].samples += total.samples;
    totals_[totals.back()].weight += total.weight;
  }
  return totals;
}

void Merger::add(const Profile& profile) {
  const Run& run = profile.run;
  const auto totals = add_totals(profile);
  const auto start = static_cast<std::uint64_t>(run.start_time);
  for (TimedSample sample : run.timeline) {
    sample.time += start;
    sample.total = totals[sample.total];
    timeline_.push_back(sample);
  }
  start_ = std::min(start_, start);
  end_ = std::max(end_, start + run.duration);
  commands_.intern({run.command}, run.command);
  for (const std::string& note : run.notes) notes_.intern({note}, note);
  ++profiles_;
}

Profile Merger::finish() && {
  if (profiles_ == 0) return {};
  for (TimedSample& sample : timeline_) sample.time -= start_;
  std::ranges::stable_sort(timeline_, {}, &TimedSample::time);

  const auto commands = std::move(commands_).take();
  auto notes = std::move(notes_).take();
  if (profiles_ > 1) {
    notes.push_back(fmt::format("Merged from {} profiles{}; the duration includes any gaps between them.", profiles_,
                                commands.size() > 1 ? fmt::format(" of {} commands", commands.size()) : ""));
  }
  return {.run = {.command = commands.front(),
                  .start_time = static_cast<std::int64_t>(start_),
                  .duration = end_ - start_,
                  .events = std::move(events_).take(),
                  .processes = std::move(processes_).take(),
                  .threads = std::move(threads_).take(),
                  .labels = std::move(labels_).take(),
                  .stacks = std::move(stacks_).take(),
                  .totals = std::move(totals_).take(),
                  .timeline = std::move(timeline_),
                  .notes = std::move(notes)},
          .modules = std::move(modules_).take(),
          .functions = std::move(functions_).take(),
          .locations = std::move(locations_).take(),
          .files = std::move(files_).take()};
}

}  // namespace stacktap::report

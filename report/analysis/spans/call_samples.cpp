#include "report/analysis/spans/call_samples.h"

#include <algorithm>

#include "report/model/labels.h"
#include "report/text/typed_function.h"

namespace stacktap::report {

std::vector<Index> calls_of_samples(const Run& run, const Span& span) {
  constexpr std::uint64_t kSavedPrecision = 1000;  // A recording rounds the time of a sample down.
  std::vector<std::vector<Index>> by_thread(run.threads.size());
  for (Index index = 0; index < span.calls.size(); ++index) {
    if (span.calls[index].thread != kNone) by_thread[span.calls[index].thread].push_back(index);
  }
  const auto end_of = [&](Index call) { return span.calls[call].end; };
  for (std::vector<Index>& calls : by_thread) std::ranges::sort(calls, {}, end_of);
  std::vector<std::string_view> states;
  for (const Total& total : run.totals) states.push_back(label_of(run, total.labels, kStateLabel));

  std::vector<Index> found(run.timeline.size(), kNone);
  for (std::size_t index = 0; index < found.size(); ++index) {
    const TimedSample& sample = run.timeline[index];
    const Total& total = run.totals[sample.total];
    if (total.thread == kNone) continue;
    const std::vector<Index>& calls = by_thread[total.thread];
    const std::uint64_t lag = 2 * run.events[total.event].interval;
    const auto next = std::ranges::lower_bound(calls, sample.time, {}, end_of);
    // A wait for a CPU is noted at the next look after it, when its call may be over.
    if (states[sample.total] == kRunnable && next != calls.begin()) {
      const Call& before = span.calls[*std::prev(next)];
      const std::uint64_t possible = span.method == SpanMethod::breakpoints ? before.preempted : before.duration;
      if (sample.time - before.end < lag && 2 * possible > sample.weight) found[index] = *std::prev(next);
    }
    if (found[index] != kNone || next == calls.end()) continue;
    const Call& call = span.calls[*next];
    // So is the end of a long sleep, which may have come before the call.
    const bool is_wait = !states[sample.total].empty() && states[sample.total] != kRunning;
    const std::uint64_t slack = states[sample.total] == kRunnable ? 0 : lag;
    if (sample.time + kSavedPrecision > call.start() && !(is_wait && sample.weight > call.duration + slack))
      found[index] = *next;
  }
  return found;
}

Index event_of_time(const Run& run) {
  for (const std::string_view name : {"wall", "cpu", "cpu-clock", "task-clock"}) {
    const auto event = std::ranges::find(run.events, name, &Event::name);
    if (event != run.events.end() && measures_time(*event)) return static_cast<Index>(event - run.events.begin());
  }
  return kNone;
}

bool is_interpreted(const Function& function) {
  return !function.language.empty() && function.language != kGoLanguage && function.language != kKernelLanguage;
}

std::vector<bool> functions_named(const Profile& profile, std::string_view name) {
  const TypedFunction typed(name);
  std::vector<std::pair<bool, TypedFunction::Fit>> ranks;
  for (const Function& function : profile.functions) {
    const Index file = function.declared.file;
    const bool may_fit = function.named && !function.name.ends_with("@plt") &&
                         typed.allows_module(module_name(profile, function.module)) &&
                         (file == kNone || typed.allows_file(profile.files[file]));
    const TypedFunction::Fit fit = may_fit ? typed.fit(function.name) : TypedFunction::Fit::none;
    ranks.emplace_back(fit != TypedFunction::Fit::none && is_interpreted(function), fit);
  }
  std::vector<bool> named;
  named.reserve(ranks.size());
  const auto best = std::ranges::max_element(ranks);
  for (const auto& rank : ranks) named.push_back(rank == *best && rank.second != TypedFunction::Fit::none);
  return named;
}

std::vector<Index> functions_of_stack(const Profile& profile, Index stack) {
  std::vector<Index> functions;
  for (; stack != kNone; stack = profile.run.stacks[stack].parent) {
    const Location& location = profile.locations[profile.run.stacks[stack].location];
    functions.insert(functions.end(), location.functions.begin(), location.functions.end());
  }
  std::ranges::reverse(functions);
  return functions;
}

}  // namespace stacktap::report

// Hands a profile to the outputs that the options ask for.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <utility>

#include "core/options/plan.h"
#include "report/analysis/filters/filters.h"
#include "report/analysis/filters/idle_leaves.h"
#include "report/analysis/filters/reshape.h"
#include "report/analysis/findings/findings.h"
#include "report/analysis/own/own_code.h"
#include "report/analysis/spans/span_summary.h"
#include "report/analysis/time/time_range.h"
#include "report/model/labels.h"
#include "report/outputs.h"
#include "report/recording/pprof_names.h"
#include "report/report.h"
#include "report/symbols/rename.h"
#include "report/symbols/symbolizer.h"
#include "report/text/layout.h"
#include "report/text/printable.h"

namespace stacktap::report {
namespace {

/// Of a list, as given when recording, the first; unless an option is for one event alone.
std::string wanted_event(const std::vector<Event>& events, const ReportOptions& options) {
  std::string_view list = options.event;
  // The name of one of perf's events may hold commas.
  if (!options.live && std::ranges::count(events, list, &Event::name) > 0) return options.event;
  const bool picks_one = !list.empty() && list.find(',') == std::string_view::npos;
  if (options.live && (!picks_one || list == "alloc")) return kLiveBytes;
  if ((options.filter.hide_idle || !options.filter.states.empty()) && !picks_one) return "wall";
  return std::string(take_item(list, ','));
}

RangeUse range_use(const ReportOptions& options) {
  if (options.live || options.event == kLiveBytes) return RangeUse::live_blocks;
  const auto shows_activity = [](const ChosenOutput& chosen) {
    return chosen.output->name == "activity" || chosen.output->name == "csv";
  };
  return std::ranges::all_of(choose_outputs(options), shows_activity) ? RangeUse::activity : RangeUse::samples;
}

Index choose_event(const std::vector<Event>& events, const std::string& name) {
  if (events.empty()) throw std::runtime_error("the profile holds no event, so there is nothing to report");
  std::vector<std::string> recorded;
  for (Index index = 0; index < events.size(); ++index) {
    const auto alias = name == kLockHolders ? std::nullopt : find_event(name);
    const std::string& own = events[index].name;
    if (name.empty() || own == name || own == event_of_sample_type(name) || (alias && own == info_of(*alias).name)) {
      return index;
    }
    recorded.push_back(printable(events[index].name));
  }
  if (name == kLockHolders) throw std::runtime_error("the profile does not say who held locks: record with -e lock");
  if (name == kLiveBytes)
    throw std::runtime_error("the profile does not say what was freed: record with -e alloc --live");
  throw std::runtime_error(
      fmt::format("the profile holds no '{}' event: choose from {} with -e", name, join(recorded, ", ")));
}

/// Drops the samples that the options do not ask for, and marks the own code. Returns the event to show.
Index select_samples(Profile& profile, const ReportOptions& options, std::vector<SpanSummary>& spans) {
  const Index event = choose_event(profile.run.events, wanted_event(profile.run.events, options));
  name_from_debug_files(profile, options.sources.debug_directories);
  select_time_range(profile, options.time, range_use(options));
  // A recording keeps every stack: a filter can be applied again, but not undone.
  if (wants_recording(options)) return event;
  hide_agent_frames(profile);
  mark_own_code(profile, options.filter.mine.value_or(""));
  // Slow calls are compared with the usual ones, so this comes before any sample is dropped.
  spans = select_spans(profile, options.filter);
  keep_slow_calls(profile, event, spans, options.filter);
  if (!options.filter.show_idle) hide_idle_leaves(profile, event);
  apply_filters(profile, event, options.filter);
  return event;
}

bool shows_runtime_frames(const ReportOptions& options) {
  return options.filter.runtime_frames.value_or(
      asks_for(options, {"collapsed", "samples", "json", "pprof", "speedscope", "firefox"}));
}

void select_frames(Profile& profile, const ReportOptions& options) {
  if (wants_recording(options)) return;
  if (!shows_runtime_frames(options)) hide_runtime_frames(profile);
  if (!options.filter.hide.empty()) hide_frames(profile, options.filter.hide);
  // The page has a switch for this, and so needs whole stacks.
  if (options.filter.mine && !asks_for(options, {"html"})) end_stacks_at_own_code(profile);
}

}  // namespace

void validate_for_recording(const ReportOptions& options, std::span<const std::string> events) {
  validate(options);
  const std::string wanted = wanted_event({}, options);
  if (wanted == kLiveBytes && std::ranges::count(events, "alloc") == 0)
    throw std::invalid_argument("--live shows what was allocated and not freed: add -e alloc");
  if (asks_for(options, {"growth"}) && !options.live)
    throw std::invalid_argument("-o growth shows what keeps growing: add --live");
  if (asks_for(options, {"brstack"}) && std::ranges::count(events, "trace") == 0)
    throw std::invalid_argument("-o brstack writes branch traces: add -e trace");
  if (!options.filter.hide_idle && options.filter.states.empty()) return;
  const bool works = wanted == "wall" ? std::ranges::count(events, "wall") > 0 : wants_recording(options);
  if (!works) throw std::invalid_argument(kNeedsStates);
}

Profile symbolize(Snapshot snapshot) { return Symbolizer().symbolize(std::move(snapshot)); }

Index narrow(Profile& profile, const ReportOptions& options, std::vector<SpanSummary>* spans) {
  std::vector<SpanSummary> unwanted;
  const Index event = select_samples(profile, options, spans != nullptr ? *spans : unwanted);
  select_frames(profile, options);
  return event;
}

void render(Profile profile, const ReportOptions& options, std::ostream& out) {
  std::vector<SpanSummary> spans;
  Request request{profile, select_samples(profile, options, spans), SIZE_MAX, options.columns,
                  describe_filters(options.filter)};
  if (!spans.empty()) request.spans = &spans;
  if (asks_for(options, {"spans"})) require_spans(spans, "-o spans");
  if (!options.filter.slower_than.empty() && !wants_recording(options)) require_spans(spans, "--slower-than");
  // Findings are about what ran, so they are made before any frame is left out.
  if (asks_for(options, {"overview", "summary", "json", "html"}))
    request.findings = find_findings(profile, request.event, request.filters.empty() && options.filter.states.empty());
  select_frames(profile, options);
  std::string_view separator;
  for (const auto& [output, limit] : choose_outputs(options)) {
    out << std::exchange(separator, "\n");
    request.limit = limit;
    output->write(request, options, out);
  }
}

}  // namespace stacktap::report

// Narrows two profiles, and hands their comparison to the outputs that the options ask for.
#include "report/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ostream>

#include "report/diff/diff_outputs.h"
#include "report/diff/span_changes.h"
#include "report/outputs.h"
#include "report/page/comparison_page.h"
#include "report/report.h"
#include "report/text/layout.h"

namespace stacktap::report {

namespace {

/// Without `-e`, the first event of `before` that `after` has too.
std::string common_event(const Run& before, const Run& after) {
  for (const Event& event : before.events) {
    if (std::ranges::count(after.events, event.name, &Event::name) > 0) return event.name;
  }
  return "";
}

Index narrow_named(NamedProfile& named, const ReportOptions& options, std::vector<SpanSummary>& spans) {
  try {
    const Index event = narrow(named.profile, options, &spans);
    if (!options.filter.slower_than.empty()) require_spans(spans, "--slower-than");
    return event;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", named.file, error.what()));
  }
}

}  // namespace

Comparison compare(NamedProfile before, NamedProfile after, const ReportOptions& options, Scaling scaling) {
  ReportOptions narrowing = options;
  narrowing.output = "summary";  // Unlike the page of one profile, that of a diff cannot apply --mine by itself.
  if (options.event.empty() && !options.live && !options.filter.hide_idle && options.filter.states.empty()) {
    narrowing.event = common_event(before.profile.run, after.profile.run);
  }
  std::vector<SpanSummary> before_spans;
  std::vector<SpanSummary> after_spans;
  const Index before_event = narrow_named(before, narrowing, before_spans);
  const Index after_event = narrow_named(after, narrowing, after_spans);
  Comparison comparison = compare_events(before, before_event, after, after_event, options.tree, scaling);
  comparison.spans = compare_spans(before_spans, after_spans);
  if (asks_for(options, {"spans"}) && after_spans.empty()) require_spans(before_spans, "-o spans");
  return comparison;
}

void check_diff_outputs(const ReportOptions& options) {
  if (options.tree.lines)
    throw std::invalid_argument("diff compares functions, since lines move between builds: leave out --lines");
  constexpr auto kOutputs =
      std::to_array<std::string_view>({"overview", "summary", "flat", "traces", "collapsed", "spans", "json", "html"});
  for (const ChosenOutput& chosen : choose_outputs(options)) {
    if (std::ranges::count(kOutputs, chosen.output->name) > 0) continue;
    throw std::invalid_argument(fmt::format(
        "diff has no output '{}': use a comma list of summary, flat[=N], traces[=N], collapsed, spans; or json or html",
        chosen.output->name));
  }
}

void write_comparison(const Comparison& comparison, const ReportOptions& options, const DiffOptions& diff,
                      std::ostream& out) {
  std::string_view separator;
  for (const auto& [output, limit] : choose_outputs(options)) {
    out << std::exchange(separator, "\n");
    if (output->name == "json") {
      write_diff_json(comparison, diff, out);
    } else if (output->name == "html") {
      write_comparison_page(comparison, out);
    } else {
      write_diff_view(comparison, output->name, limit, options.columns > 0 ? options.columns : kUsualColumns, out);
    }
  }
}

}  // namespace stacktap::report

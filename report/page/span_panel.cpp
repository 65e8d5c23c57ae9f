#include "report/page/span_panel.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "report/analysis/spans/call_samples.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/views/spans/span_lines.h"

namespace stacktap::report::page {
namespace {

Index bin_of(const SpanPanel& panel, std::uint64_t duration) {
  const auto bounds_below = std::ranges::upper_bound(panel.bounds, duration) - panel.bounds.begin();
  return static_cast<Index>(std::clamp<long>(bounds_below, 1, std::ssize(panel.counts)) - 1);
}

std::string span_heading(const SpanSummary& span) {
  constexpr std::size_t kLongestName = 80;
  const std::string percentiles = percentile_line(span);
  return span_title(span, kLongestName) + (percentiles.empty() ? "" : "   " + percentiles);
}

}  // namespace

SpanPanel describe_span(const Run& run, const std::vector<SpanSummary>& spans) {
  constexpr std::size_t kMostBins = 30;
  constexpr std::size_t kMostCauses = 5;
  const Span& span = run.spans.front();
  const SpanSummary& summary = spans.front();
  SpanPanel panel{.title = span_heading(summary), .causes_title = causes_title(summary)};
  for (const std::string& remark : summary.remarks) panel.remarks.push_back(printable(remark));
  for (const SpanSummary& other : std::span(spans).subspan(1))
    panel.remarks.push_back(fmt::format("Also {}. --span shows it.", span_heading(other)));
  for (const SlowCause& cause : main_causes(summary, kMostCauses)) {
    panel.causes.push_back(fmt::format("+{} in {}, {}", format_duration(cause.extra / cause.calls),
                                       format_count(cause.calls, "call"), printable(cause.text)));
  }
  if (summary.latencies.count() == 0) return panel;

  std::uint64_t longest = summary.latencies.percentile(100);
  for (const Call& call : span.calls) longest = std::max(longest, call.duration);
  panel.bounds = round_bounds(summary.latencies.percentile(0), longest, 10);
  if (panel.bounds.size() > kMostBins) panel.bounds = round_bounds(summary.latencies.percentile(0), longest, 3);
  panel.counts.resize(panel.bounds.size() - 1);
  panel.estimated.resize(panel.counts.size());
  for (const auto& [duration, count] : span.brief) panel.counts[bin_of(panel, duration)] += count;
  for (const Call& call : span.calls)
    ++(call.estimated && !summary.is_estimate() ? panel.estimated : panel.counts)[bin_of(panel, call.duration)];
  return panel;
}

std::vector<Index> split_totals_by_bin(Run& run, const SpanPanel& panel) {
  std::vector<Index> bins(run.totals.size(), kNone);
  const Span& span = run.spans.front();
  const std::vector<Index> calls = calls_of_samples(run, span);
  std::map<std::pair<Index, Index>, Index> parts;
  for (std::size_t index = 0; index < calls.size(); ++index) {
    if (calls[index] == kNone) continue;
    TimedSample& sample = run.timeline[index];
    const Index bin = bin_of(panel, span.calls[calls[index]].duration);
    const auto [part, is_new] = parts.try_emplace({sample.total, bin}, static_cast<Index>(run.totals.size()));
    if (is_new) {
      const Total whole = run.totals[sample.total];
      run.totals.push_back({whole.event, whole.stack, whole.thread, whole.labels});
      bins.push_back(bin);
    }
    Total& from = run.totals[sample.total];
    Total& to = run.totals[sample.total = part->second];
    const Cost moved{std::min<std::uint64_t>(from.samples, 1), std::min(from.weight, sample.weight)};
    from.samples -= moved.samples;
    from.weight -= moved.weight;
    to.samples += moved.samples;
    to.weight += moved.weight;
  }
  return bins;
}

}  // namespace stacktap::report::page

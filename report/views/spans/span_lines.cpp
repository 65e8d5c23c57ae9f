#include "report/views/spans/span_lines.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/model/cost.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/text/short_name.h"

namespace stacktap::report {
namespace {

void add_histogram(const Latencies& latencies, std::size_t rows, std::size_t width, std::vector<std::string>& lines) {
  constexpr std::size_t kFigures = 36;
  constexpr std::size_t kLongestBar = 40;
  const std::vector<LatencyBin> bins = latencies.histogram(rows);
  const auto room = static_cast<double>(std::min(width - kFigures, kLongestBar) - 1);
  for (const auto& [from, to, count] : bins) {
    const double part = share(count, std::ranges::max(bins, {}, &LatencyBin::count).count);
    lines.push_back(fmt::format("{:>9} to {:>7} {:>11}  {}", format_duration(from), format_duration(to),
                                format_count(count), std::string(1 + static_cast<std::size_t>(part * room), '#')));
  }
}

void add_causes(const SpanSummary& span, std::size_t rows, std::size_t width, std::vector<std::string>& lines) {
  constexpr std::size_t kFigures = 21;
  const std::vector<SlowCause> causes = main_causes(span, rows);
  if (!causes.empty()) lines.push_back(fmt::format("{:>9} {:>8}  {}", "a call", "calls", "cause"));
  for (const SlowCause& cause : causes) {
    lines.push_back(fmt::format("{:>9} {:>8}  {}", '+' + format_duration(cause.extra / cause.calls),
                                format_count(cause.calls), clip_end(printable(cause.text), width - kFigures + 1)));
  }
}

}  // namespace

std::string span_title(const SpanSummary& span, std::size_t name_width) {
  std::string title = fmt::format("{} {}", format_count(span.count(), span.method == SpanMethod::api ? "span" : "call"),
                                  "of " + short_name(printable(span.name), name_width));
  if (!span.is_estimate() || span.count() == 0) return title;
  return fmt::format("{}: an estimate from samples, with a resolution of {}", title, format_duration(span.resolution));
}

std::string percentile_line(const SpanSummary& span) {
  if (span.latencies.count() == 0) return "";
  std::vector<std::string> parts;
  parts.reserve(kPercentiles.size());
  for (const auto& [name, percent] : kPercentiles)
    parts.push_back(fmt::format("{} {}", name, format_duration(span.latencies.percentile(percent))));
  return join(parts, "   ");
}

std::string causes_title(const SpanSummary& span) {
  if (span.latencies.count() == 0) return "";
  const std::string limit = format_duration(span.threshold);
  if (span.slow_calls == 0)
    return fmt::format("None took over {}{}.", limit, span.only_slow ? "" : ", twice the median");
  return fmt::format("What the {} (over {}) did that the usual ones did not",
                     format_count(span.slow_calls, "slow call"), limit);
}

std::vector<SlowCause> main_causes(const SpanSummary& span, std::size_t most) {
  constexpr std::uint64_t kSlight = 100;
  std::vector<SlowCause> causes = span.causes;
  // A rare cause is small in the sum, and may still be why the slowest calls are slow.
  std::erase_if(causes, [&](const SlowCause& cause) {
    const SlowCause& first = span.causes.front();
    return kSlight * cause.extra < first.extra && cause.extra / cause.calls < first.extra / first.calls;
  });
  causes.resize(std::min(causes.size(), most));
  return causes;
}

std::vector<std::string> span_lines(const SpanSummary& span, SpanRows rows, std::size_t width) {
  std::vector<std::string> lines = wrap("", span_title(span, width / 2), width);
  if (span.latencies.count() != 0) lines.push_back("  " + percentile_line(span));
  if (rows.bins != 0) add_histogram(span.latencies, rows.bins, width, lines);
  for (const std::string& remark : span.remarks)
    std::ranges::move(wrap("  ", printable(remark), width), std::back_inserter(lines));
  if (span.latencies.count() == 0) return lines;
  lines.emplace_back();
  lines.push_back(causes_title(span));
  add_causes(span, rows.causes, width, lines);
  return lines;
}

std::vector<std::string> span_overview(const std::vector<SpanSummary>& spans, std::size_t width) {
  constexpr std::size_t kMostSpans = 3;
  std::vector<std::string> lines = span_lines(spans.front(), {.bins = 6, .causes = 5}, width);
  if (spans.size() > 1) lines.emplace_back();
  for (std::size_t index = 1; index < std::min(spans.size(), kMostSpans); ++index) {
    const SpanSummary& span = spans[index];
    lines.push_back(fmt::format("{}: p50 {}, p99 {}", span_title(span, width / 3),
                                format_duration(span.latencies.percentile(50)),
                                format_duration(span.latencies.percentile(99))));
  }
  if (spans.size() > kMostSpans) lines.push_back(fmt::format("({} more: see -o spans)", spans.size() - kMostSpans));
  lines.emplace_back();
  return lines;
}

}  // namespace stacktap::report

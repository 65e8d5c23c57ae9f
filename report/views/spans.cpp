// `spans[=N]`: each span's latencies, and its slowest calls with their heaviest stacks.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <ostream>

#include "report/analysis/spans/call_samples.h"
#include "report/analysis/time/time_range.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"
#include "report/views/short_paths.h"
#include "report/views/spans/span_lines.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

std::vector<Index> slowest_calls(const Span& span, const SpanSummary& summary, std::size_t most) {
  std::vector<Index> calls(span.calls.size());
  std::iota(calls.begin(), calls.end(), 0);
  if (summary.only_slow)
    std::erase_if(calls, [&](Index call) { return span.calls[call].duration <= summary.threshold; });
  std::ranges::stable_sort(calls, std::greater(), [&](Index call) { return span.calls[call].duration; });
  calls.resize(std::min(calls.size(), most));
  return calls;
}

std::string describe_call(const Run& run, const Span& span, const Call& call, const TimeOptions& time) {
  std::string text = fmt::format("{}{} at {}", call.estimated ? "about " : "", format_duration(call.duration),
                                 format_time_argument(run, time, call.start()));
  if (call.thread != kNone)
    text += fmt::format(" in {} ({})", printable(run.threads[call.thread].name), run.threads[call.thread].tid);
  if (span.method != SpanMethod::breakpoints || call.estimated) return text;
  text += ": ran " + format_duration(call.duration - std::min(call.duration, call.asleep + call.preempted));
  if (call.asleep != 0) text += ", slept " + format_duration(call.asleep);
  if (call.preempted != 0) text += fmt::format(", waited {} for a CPU", format_duration(call.preempted));
  return text;
}

/// For each of `chosen`, the nodes at which its samples end.
std::vector<Leaves> leaves_of_calls(const Run& run, const Span& span, const std::vector<Index>& chosen,
                                    const CallTree& tree) {
  std::map<Index, std::map<Index, Cost>> costs;
  for (const Index call : chosen) costs[call];
  const std::vector<Index> calls = calls_of_samples(run, span);
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const TimedSample& sample = run.timeline[index];
    if (const Index node = tree.node_of_total[sample.total]; node != kNone && costs.contains(calls[index]))
      costs[calls[index]][node] += {1, sample.weight};
  }
  std::vector<Leaves> leaves;
  leaves.reserve(chosen.size());
  for (const Index call : chosen) leaves.emplace_back(costs[call].begin(), costs[call].end());
  return leaves;
}

}  // namespace

void write_spans(const Request& request, const TreeOptions& options, const TimeOptions& time, std::ostream& out) {
  constexpr std::size_t kUsualCalls = 10;
  constexpr std::size_t kStacksOfCall = 3;
  constexpr std::size_t kShareColumn = 10;
  constexpr std::size_t kLeastWidth = 48;
  const Run& run = request.profile.run;
  const std::size_t width = std::max(page_width(request), kLeastWidth);
  TreeOptions upright = options;
  upright.reverse = false;
  const CallTree tree = build_call_tree(request.profile, request.event, upright, {.fold_recursion = true});
  const ShortPaths short_paths(request.profile, tree, width - kShareColumn);
  for (std::size_t which = 0; request.spans != nullptr && which < request.spans->size(); ++which) {
    const Span& span = run.spans[which];
    const SpanSummary& summary = (*request.spans)[which];
    out << (which == 0 ? "" : "\n");
    for (const std::string& line : span_lines(summary, {.bins = 16, .causes = 12}, width)) out << line << '\n';

    const auto chosen = slowest_calls(span, summary, request.limit == SIZE_MAX ? kUsualCalls : request.limit);
    const std::vector<Leaves> leaves = leaves_of_calls(run, span, chosen, tree);
    const auto paths = short_paths.heaviest(leaves, kStacksOfCall);
    if (!chosen.empty()) out << "\nSlowest calls, with the shares of their heaviest stacks\n";
    for (std::size_t index = 0; index < chosen.size(); ++index) {
      out << describe_call(run, span, span.calls[chosen[index]], time) << '\n';
      Cost sampled;
      for (const auto& [node, cost] : leaves[index]) sampled += cost;
      for (const auto& [cost, lines] : paths[index]) {
        std::string lead = format_share(share(cost.weight, sampled.weight));
        for (const std::string& line : lines) out << fmt::format("{:>8}  {}\n", std::exchange(lead, ""), line);
      }
    }
  }
}

}  // namespace stacktap::report

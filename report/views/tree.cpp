// `tree`: callers above callees, heaviest sibling first.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ostream>

#include "report/analysis/call_tree.h"
#include "report/analysis/time/time_range.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

/// Deeper frames give their depth as a number, or the output would grow with the square of the depth.
constexpr Index kMaxIndentedDepth = 100;

constexpr std::size_t kFigureColumns = 34;

/// By node: the times of the samples whose stacks end there.
std::map<Index, std::vector<std::uint64_t>> times_by_leaf(const Run& run, const CallTree& tree) {
  std::map<Index, std::vector<std::uint64_t>> times;
  for (const TimedSample& sample : run.timeline) {
    if (const Index leaf = tree.node_of_total[sample.total]; leaf != kNone) times[leaf].push_back(sample.time);
  }
  return times;
}

/// As many to a line as fit, and at least one.
void write_times(const Request& request, const TimeOptions& options, const std::vector<std::uint64_t>& times,
                 std::size_t indent, std::ostream& out) {
  const std::string lead = std::string(indent, ' ') + "at";
  std::string line = lead;
  for (const std::uint64_t time : times) {
    const std::string text = format_time(request.profile.run, options, time);
    if (line.size() > lead.size() && line.size() + 2 + text.size() > page_width(request))
      out << std::exchange(line, lead) << '\n';
    line.append(line.size() > lead.size() ? ", " : " ").append(text);
  }
  out << line << '\n';
}

}  // namespace

void write_tree(const Request& request, const TreeOptions& options, const TimeOptions& time, std::ostream& out) {
  CallTree tree = build_call_tree(request.profile, request.event, options);
  tree.tell_modules_apart();
  if (tree.total.samples == 0) {
    out << no_samples_message(request) << '\n';
    return;
  }
  if (const std::string lock = only_lock_note(request); !lock.empty()) out << lock << '\n';
  const auto row = [&](const auto&... cells) { out << fmt::format("{:>6} {:>9} {:>7}  {:>6}  {}{}\n", cells...); };
  const auto percent = [&](const Cost& cost) { return format_share(share(cost.weight, tree.total.weight)); };

  row("total%", "total", "samples", "self%", "", "function");
  const Run& run = request.profile.run;
  const auto times = time.times ? times_by_leaf(run, tree) : decltype(times_by_leaf(run, tree))();
  std::string indent;
  for (Index index = 0; index < tree.nodes.size(); ++index) {
    const CallNode& node = tree.nodes[index];
    indent.assign(std::size_t{2} * std::min(node.depth, kMaxIndentedDepth), ' ');
    if (node.depth > kMaxIndentedDepth) indent += fmt::format("({}) ", node.depth);
    row(percent(node.total), format_weight(request, node.total.weight), node.total.samples,
        node.self.empty() ? "-" : percent(node.self), indent, tree.frames[node.frame].label);
    if (times.contains(index)) write_times(request, time, times.at(index), kFigureColumns + indent.size() + 2, out);
  }
  if (time.times && run.timeline_start != 0)
    out << fmt::format("(The timeline has dropped the times before {}.)\n", format_time(run, time, run.timeline_start));
}

}  // namespace stacktap::report

// `tree`: callers above callees, heaviest sibling first.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "report/analysis/call_tree.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"

namespace stacktap::report {
namespace {

/// Deeper frames give their depth as a number, or the output would grow with the square of the depth.
constexpr Index kMaxIndentedDepth = 100;

}  // namespace

void write_tree(const Request& request, std::ostream& out) {
  const CallTree tree = build_call_tree(request.profile, request.event, request.options);
  if (tree.total.samples == 0) {
    out << no_samples_message(request) << '\n';
    return;
  }
  const auto row = [&](const auto&... cells) { out << fmt::format("{:>6} {:>9} {:>7}  {:>6}  {}{}\n", cells...); };
  const auto percent = [&](const Cost& cost) { return format_share(share(cost.weight, tree.total.weight)); };

  row("total%", "total", "samples", "self%", "", "function");
  std::string indent;
  for (const CallNode& node : tree.nodes) {
    indent.assign(std::size_t{2} * std::min(node.depth, kMaxIndentedDepth), ' ');
    if (node.depth > kMaxIndentedDepth) indent += fmt::format("({}) ", node.depth);
    row(percent(node.total), format_weight(request, node.total.weight), node.total.samples,
        node.self.empty() ? "-" : percent(node.self), indent, tree.frames[node.frame].label);
  }
}

}  // namespace stacktap::report

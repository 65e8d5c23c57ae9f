// `heaviest`: each thread's most frequent stack, from its leaf to its root.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <span>
#include <tuple>

#include "report/analysis/call_tree.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"
#include "report/views/views.h"

namespace stacktap::report {

void write_heaviest(const Request& request, const TreeOptions& options, std::ostream& out) {
  TreeOptions by_thread = options;
  by_thread.threads = true;
  CallTree tree = build_call_tree(request.profile, request.event, by_thread);
  tree.tell_modules_apart();
  if (tree.total.samples == 0) {
    out << no_samples_message(request) << '\n';
    return;
  }
  std::string_view separator;
  for (const Index group : tree.groups) {
    const CallNode& thread = tree.nodes[group];
    if (thread.total.samples == 0) continue;
    const auto below = std::span(tree.nodes).subspan(group, thread.end - group);
    const auto leaf = std::ranges::max_element(
        below, {}, [](const CallNode& node) { return std::tie(node.self.samples, node.self.weight); });
    out << fmt::format("{}{}: {} of {} ({}), {}\n", std::exchange(separator, "\n"), tree.group_title(group),
                       format_count(leaf->self.samples), format_count(thread.total.samples, "sample"),
                       format_share(share(leaf->self.samples, thread.total.samples)),
                       format_weight(request, leaf->self.weight));
    for (auto node = static_cast<Index>(group + (leaf - below.begin())); node != group; node = tree.nodes[node].parent)
      out << "  " << tree.label(node) << '\n';
  }
}

}  // namespace stacktap::report

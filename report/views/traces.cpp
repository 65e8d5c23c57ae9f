// `traces[=N]`: whole stacks, heaviest first, each from its leaf to its root.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <span>

#include "report/analysis/call_tree.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"
#include "report/views/views.h"

namespace stacktap::report {

void write_traces(const Request& request, const TreeOptions& options, std::ostream& out) {
  const Health health = assess(request.profile, request.event);
  if (health.total.samples == 0) {
    out << no_samples_message(request) << '\n';
    return;
  }
  if (const std::string lock = only_lock_note(request); !lock.empty()) out << lock << '\n';
  CallTree tree = build_call_tree(request.profile, request.event, options);
  tree.tell_modules_apart();
  const auto leaves = tree.leaves();
  const std::size_t shown = std::min(leaves.size(), request.limit);
  for (const Index leaf : std::span(leaves).first(shown)) {
    const Cost& cost = tree.nodes[leaf].self;
    std::string text = fmt::format("{}{}{}, {}, {}\n", leaf == leaves.front() ? "" : "\n",
                                   format_share(share(cost.weight, tree.total.weight)),
                                   cost.samples == 0 ? "" : " ±" + format_error(health, cost),
                                   format_weight(request, cost.weight), format_count(cost.samples, "sample"));
    for (Index node = leaf; node != kNone; node = tree.nodes[node].parent) {
      text.append("  ").append(tree.label(node)).append("\n");
    }
    out << text;
  }
  if (shown == leaves.size()) return;
  Cost rest;
  for (const Index leaf : std::span(leaves).subspan(shown)) rest += tree.nodes[leaf].self;
  out << fmt::format("\n({} with {})\n", format_count(leaves.size() - shown, "more stack"),
                     format_share(share(rest.weight, tree.total.weight)));
}

}  // namespace stacktap::report

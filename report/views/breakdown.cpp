// `breakdown[=N]`: wall time by state, lock waits by lock, or kernel time by call, each with its heaviest paths.
#include "report/analysis/breakdown.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ostream>
#include <utility>

#include "report/analysis/own/lock_holders.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"
#include "report/views/short_paths.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

void write_holders(const Request& request, const LockHolders& all, const FunctionNames& names, const std::string& lock,
                   std::ostream& out) {
  constexpr std::size_t kHoldersPerRow = 3;
  Weights<std::size_t> weights;
  for (std::size_t index = 0; index < all.holders.size(); ++index) {
    const auto found = all.holders[index].by_lock.find(lock);
    if (found != all.holders[index].by_lock.end()) weights[index] = found->second;
  }
  auto heaviest = heaviest_first(weights);
  heaviest.resize(std::min(heaviest.size(), kHoldersPerRow));
  for (const auto& [index, weight] : heaviest) {
    const LockHolder& holder = all.holders[index];
    const std::string place = brief_place(request.profile, holder.line);
    out << fmt::format("{:>17}    while held by {}{}{}\n", format_weight(request, weight),
                       printable(names.shown(holder.function)), place.empty() ? "" : " ", printable(place));
  }
}

}  // namespace

void write_breakdown(const Request& request, const TreeOptions& options, std::ostream& out) {
  constexpr std::size_t kPathsPerRow = 3;
  constexpr std::size_t kIndent = 21;
  constexpr std::size_t kLeastPathWidth = 59;
  const Run& run = request.profile.run;
  const Breakdown breakdown = break_down(run, request.event);
  if (breakdown.rows.empty()) {
    out << "No states, locks or system calls to show: the samples of -e wall and -e lock have them.\n";
    return;
  }
  CallTree tree = build_call_tree(
      request.profile, request.event,
      {.modules = options.modules, .lines = options.lines, .full_names = options.full_names}, {.fold_recursion = true});
  tree.tell_modules_apart();
  const std::size_t shown = std::min(breakdown.rows.size(), request.limit);
  std::map<Index, std::size_t> row_of_labels;
  for (std::size_t row = 0; row < shown; ++row) row_of_labels[breakdown.rows[row].labels] = row;
  std::vector<Leaves> leaves(shown);
  for (Index index = 0; index < run.totals.size(); ++index) {
    const Total& total = run.totals[index];
    const auto row = row_of_labels.find(total.labels);
    if (tree.node_of_total[index] != kNone && row != row_of_labels.end())
      leaves[row->second].emplace_back(tree.node_of_total[index], Cost{total.samples, total.weight});
  }
  const std::size_t width = std::max(page_width(request), kIndent + kLeastPathWidth) - kIndent;
  const auto paths = ShortPaths(request.profile, tree, width).heaviest(leaves, kPathsPerRow);
  const FunctionNames names(request.profile, options);
  const LockHolders holders = find_lock_holders(request.profile, request.event, names);
  for (std::size_t row = 0; row < shown; ++row) {
    const auto& [labels, text, cost] = breakdown.rows[row];
    out << fmt::format("{:>6}  {:>9}  {}\n", format_share(share(cost.weight, tree.total.weight)),
                       format_weight(request, cost.weight), printable(text));
    for (const ShortPath& path : paths[row]) {
      std::string weight = format_weight(request, path.cost.weight);
      for (const std::string& line : path.lines) out << fmt::format("{:>17}    {}\n", std::exchange(weight, ""), line);
    }
    write_holders(request, holders, names, text, out);
  }
  if (shown < breakdown.rows.size()) out << fmt::format("({} more)\n", breakdown.rows.size() - shown);
}

}  // namespace stacktap::report

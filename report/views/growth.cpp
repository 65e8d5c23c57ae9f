// `growth[=N]`: the stacks of `--live` by how fast they keep growing, each with its course and its blocks' ages.
#include "report/analysis/heap/growth.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ostream>

#include "report/model/labels.h"
#include "report/text/layout.h"
#include "report/text/quantities.h"
#include "report/views/memory_chart.h"
#include "report/views/phrases.h"
#include "report/views/short_paths.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

/// By row: the nodes of `tree` at which its stacks end.
std::vector<Leaves> leaves_of(const Run& run, const CallTree& tree, std::span<const Growth> rows) {
  std::map<Index, std::size_t> row_of_stack;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (const Index stack : rows[row].stacks) row_of_stack[stack] = row;
  }
  std::vector<Leaves> leaves(rows.size());
  for (Index index = 0; index < run.totals.size(); ++index) {
    const Total& total = run.totals[index];
    const auto row = row_of_stack.find(total.stack);
    if (tree.node_of_total[index] != kNone && row != row_of_stack.end())
      leaves[row->second].emplace_back(tree.node_of_total[index], Cost{total.samples, total.weight});
  }
  return leaves;
}

}  // namespace

void write_growth(const Request& request, const TreeOptions& options, std::ostream& out) {
  constexpr std::size_t kUsualRows = 20;
  constexpr std::size_t kPathsPerRow = 2;
  constexpr std::size_t kLeastPathWidth = 59;
  constexpr std::string_view kChartLead = "     |";
  const Profile& profile = request.profile;
  const Run& run = profile.run;
  const auto live = static_cast<Index>(std::ranges::find(run.events, kLiveBytes, &Event::name) - run.events.begin());
  if (live == run.events.size() || !run.heap.recorded) {
    throw std::runtime_error(
        "the profile does not say when blocks were freed. "
        "-o growth needs one run of -e alloc --live, without --from or --to");
  }
  const std::size_t width = page_width(request);
  const HeapGrowth heap = find_growth(profile, FunctionNames(profile, options));
  out << fmt::format("Sampled live bytes and resident memory, over {}\n", format_duration(run.duration));
  for (const std::string& line : memory_chart(heap, width)) out << line << '\n';
  if (heap.by_stack.empty())
    out << no_samples_message({.profile = profile, .event = live, .filters = request.filters}) << '\n';

  CallTree tree = build_call_tree(
      profile, live, {.modules = options.modules, .lines = options.lines, .full_names = options.full_names},
      {.fold_recursion = true});
  tree.tell_modules_apart();
  const auto rows = std::span(heap.by_stack)
                        .first(std::min(heap.by_stack.size(), request.limit == SIZE_MAX ? kUsualRows : request.limit));
  const std::size_t path_width = std::max(width, kChartLead.size() + kLeastPathWidth) - kChartLead.size();
  const auto paths = ShortPaths(profile, tree, path_width).heaviest(leaves_of(run, tree, rows), kPathsPerRow);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const Growth& growth = rows[row];
    out << fmt::format("\n{}: {} live in {}, median age {}, oldest {}\n", describe_trend(growth),
                       format_amount(growth.bytes, "bytes"), format_count(growth.samples, "sample"),
                       format_duration(growth.median_age), format_duration(growth.oldest_age));
    const Levels levels = levels_of(growth.lifetimes, 0, static_cast<std::int64_t>(run.duration));
    if (const std::string chart = chart_levels(kChartLead, levels, width); !chart.empty()) out << chart << '\n';
    for (const ShortPath& path : paths[row]) {
      for (const std::string& line : path.lines) out << std::string(kChartLead.size(), ' ') << line << '\n';
    }
  }
  if (rows.size() < heap.by_stack.size())
    out << fmt::format("\n({} more: -o growth=N lists N)\n", heap.by_stack.size() - rows.size());
}

}  // namespace stacktap::report

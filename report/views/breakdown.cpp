// `breakdown[=N]`: wall time by state, or lock waits by lock, each with the functions that have most of it.
#include "report/analysis/breakdown.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ostream>

#include <span>
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

using Weights = std::map<std::string, std::uint64_t>;

/// A sleeper's leaf is glibc's wrapper, so a few callers come with it.
std::string innermost_frames(const Profile& profile, Index stack) {
  constexpr int kFrames = 4;
  std::string text;
  for (int count = 0; stack != kNone && count < kFrames; ++count, stack = profile.run.stacks[stack].parent) {
    const Location& location = profile.locations[profile.run.stacks[stack].location];
    text += (count == 0 ? "" : " <- ") + printable(profile.functions[location.functions.front()].name);
  }
  return text;
}

}  // namespace

void write_breakdown(const Request& request, std::ostream& out) {
  constexpr std::size_t kPathsPerRow = 3;
  const Run& run = request.profile.run;
  const Breakdown breakdown = break_down(run, request.event);
  if (breakdown.rows.empty()) {
    out << "No states or locks to show: the samples of -e wall and -e lock have them.\n";
    return;
  }
  std::map<Index, Weights> paths;
  std::uint64_t whole = 0;
  for (const Total& total : run.totals) {
    if (total.event != request.event) continue;
    paths[total.labels][innermost_frames(request.profile, total.stack)] += total.weight;
    whole += total.weight;
  }
  const std::size_t shown = std::min(breakdown.rows.size(), request.limit);
  for (const auto& [labels, text, cost] : std::span(breakdown.rows).first(shown)) {
    out << fmt::format("{:>6}  {:>9}  {}\n", format_share(share(cost.weight, whole)),
                       format_weight(request, cost.weight), printable(text));
    std::vector<std::pair<std::string, std::uint64_t>> heaviest(paths[labels].begin(), paths[labels].end());
    std::ranges::stable_sort(heaviest, std::greater(), [](const auto& path) { return path.second; });
    heaviest.resize(std::min(heaviest.size(), kPathsPerRow));
    for (const auto& [path, weight] : heaviest)
      out << fmt::format("{:>17}    {}\n", format_weight(request, weight), path);
  }
  if (shown < breakdown.rows.size()) out << fmt::format("({} more)\n", breakdown.rows.size() - shown);
}

}  // namespace stacktap::report

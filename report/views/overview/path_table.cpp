// How the program got to where it spent its time.
#include <fmt/core.h>

#include <array>
#include <utility>

#include "report/views/overview/tables.h"
#include "report/views/short_paths.h"

namespace stacktap::report::overview {
namespace {

Leaves sampled_leaves(const Material& material) {
  Leaves leaves;
  for (Index node = 0; node < material.tree.nodes.size(); ++node) {
    const CallNode& leaf = material.tree.nodes[node];
    if (!leaf.self.empty() && !material.is_slight_marker(leaf.frame, leaf.self)) leaves.emplace_back(node, leaf.self);
  }
  return leaves;
}

/// The deepest calls of named own functions that still hold much of the weight. None is inside another.
Leaves heavy_branches(const Material& material) {
  constexpr double kLeastShare = 0.1;
  const CallTree& tree = material.tree;
  const Profile& profile = material.request.profile;
  Leaves branches;
  for (Index node = 0; node < tree.nodes.size(); ++node) {
    const Index function = tree.frames[tree.nodes[node].frame].function;
    if (function == kNone || !profile.functions[function].own || !profile.functions[function].named) continue;
    if (share(tree.nodes[node].total.weight, tree.total.weight) < kLeastShare) continue;
    if (!branches.empty() && node < tree.nodes[branches.back().first].end) branches.pop_back();
    branches.emplace_back(node, tree.nodes[node].total);
  }
  return branches;
}

}  // namespace

Lines path_table(const Material& material, std::size_t rows) {
  constexpr std::size_t kMaxPaths = 5;
  constexpr double kLeastTellingShare = 0.05;
  constexpr std::size_t kIndent = std::string_view("100.0%  ").size();
  const ShortPaths paths(material.request.profile, material.tree, material.width - kIndent);
  Lines lines{"Hottest paths (callee <- caller)"};
  std::vector<ShortPath> shown = paths.heaviest(std::array{sampled_leaves(material)}, kMaxPaths).front();
  // In a flat profile, such as a compiler's, no single path says anything.
  if (!shown.empty() && share(shown.front().cost.weight, material.tree.total.weight) < kLeastTellingShare) {
    if (const Leaves branches = heavy_branches(material); !branches.empty()) {
      lines = {"Heaviest calls, each with all below it (callee <- caller)"};
      shown = paths.heaviest(std::array{branches}, kMaxPaths).front();
    }
  }
  for (const auto& [cost, text] : shown) {
    if (lines.size() - 1 + text.size() > rows) break;
    std::string percent = material.percent(cost);
    for (const std::string& line : text) lines.push_back(fmt::format("{:>6}  {}", std::exchange(percent, ""), line));
  }
  return lines.size() == 1 ? Lines() : lines;
}

}  // namespace stacktap::report::overview

#include "report/views/overview/hottest_paths.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_map>

#include <span>
#include "report/text/short_name.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kMaxPathLines = 3;
constexpr std::string_view kCalledBy = " <- ";
constexpr std::string_view kCut = " <- ...";

/// The frames of a path from its leaf, with these two marks among them.
using Layout = std::vector<Index>;
constexpr Index kLineBreak = kNone - 1;
constexpr Index kCutHere = kNone;

/// From the sampled function outwards, whichever way up the tree is. No more than three lines can hold.
std::vector<Index> frames_of(const CallTree& tree, Index leaf, std::size_t width) {
  const std::size_t most = tree.reversed ? SIZE_MAX : kMaxPathLines * width / kCalledBy.size() + 2;
  std::vector<Index> frames;
  frames.reserve(std::min<std::size_t>(most, tree.nodes[leaf].depth + 1));
  for (Index node = leaf; node != kNone && frames.size() < most; node = tree.nodes[node].parent) {
    frames.push_back(tree.nodes[node].frame);
  }
  const auto groups = std::ranges::find_if(frames, [&](Index frame) { return frame >= tree.first_group_frame; });
  if (tree.reversed) std::reverse(frames.begin(), groups);
  return frames;
}

Layout lay_out(const CallTree& tree, const std::vector<std::string>& names, Index leaf, std::size_t width) {
  const std::vector<Index> frames = frames_of(tree, leaf, width);
  Layout layout;
  layout.reserve(frames.size() + kMaxPathLines);
  layout.push_back(frames.front());
  std::size_t line = 1;
  std::size_t column = names[layout.front()].size();
  for (std::size_t at = 1; at < frames.size(); ++at) {
    const std::size_t step = kCalledBy.size() + names[frames[at]].size();
    const std::size_t reserved = line == kMaxPathLines && at + 1 < frames.size() ? kCut.size() : 0;
    if (column + step + reserved > width) {
      layout.push_back(line == kMaxPathLines ? kCutHere : kLineBreak);
      if (line++ == kMaxPathLines) break;
      column = 0;
    }
    layout.push_back(frames[at]);
    column += step;
  }
  return layout;
}

std::vector<std::string> spell(const Layout& layout, const std::vector<std::string>& names) {
  std::vector<std::string> lines{names[layout.front()]};
  for (const Index entry : std::span(layout).subspan(1)) {
    if (entry == kLineBreak) {
      lines.emplace_back();
    } else if (entry == kCutHere) {
      lines.back() += kCut;
    } else {
      lines.back().append(kCalledBy.substr(lines.back().empty() ? 1 : 0)).append(names[entry]);
    }
  }
  return lines;
}

}  // namespace

std::vector<HotPath> hottest_paths(const CallTree& tree, std::size_t count, std::size_t width) {
  std::vector<std::string> names;
  names.reserve(tree.frames.size());
  for (const Frame& frame : tree.frames) names.push_back(short_name(frame.label, width / 2));

  // In the tree's order, neighbouring leaves share most of their frames, and so the cache.
  std::vector<std::pair<Index, Cost>> heaviest;
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_map<std::pmr::string, std::size_t> by_layout(&arena);
  for (Index leaf = 0; leaf < tree.nodes.size(); ++leaf) {
    if (tree.nodes[leaf].self.empty()) continue;
    const Layout layout = lay_out(tree, names, leaf, width);
    std::pmr::string key(reinterpret_cast<const char*>(layout.data()), layout.size() * sizeof(Index), &arena);
    const auto [entry, is_new] = by_layout.try_emplace(std::move(key), heaviest.size());
    if (is_new) heaviest.emplace_back(leaf, Cost());
    heaviest[entry->second].second += tree.nodes[leaf].self;
  }
  std::ranges::stable_sort(heaviest, std::greater(), [](const auto& path) { return path.second.weight; });
  heaviest.resize(std::min(count, heaviest.size()));

  std::vector<HotPath> paths;
  paths.reserve(heaviest.size());
  for (const auto& [leaf, cost] : heaviest) paths.push_back({cost, spell(lay_out(tree, names, leaf, width), names)});
  return paths;
}

}  // namespace stacktap::report

#include "report/views/short_paths.h"

#include <algorithm>
#include <map>

#include "report/analysis/own/library_names.h"
#include "report/text/layout.h"
#include "report/text/short_name.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kMaxPathLines = 2;
constexpr std::string_view kCalledBy = " <- ";

// A layout is the frames of a path from its leaf, with these two marks among them.
constexpr Index kLineBreak = kNone - 1;
constexpr Index kLeftOut = kNone;

}  // namespace

ShortPaths::ShortPaths(const Profile& profile, const CallTree& tree, std::size_t width) : tree_(tree), width_(width) {
  const Function no_function;
  const auto function_of = [&](Index frame) -> const Function& {
    return tree.frames[frame].function == kNone ? no_function : profile.functions[tree.frames[frame].function];
  };
  std::vector<std::string> own_labels;
  std::vector<std::string> other_labels;
  for (Index frame = 0; frame < tree.frames.size(); ++frame) {
    std::string_view label = tree.frames[frame].label;
    if (label.ends_with(kInlinedMark)) label.remove_suffix(kInlinedMark.size());
    (function_of(frame).own ? own_labels : other_labels).emplace_back(label);
    is_named_.push_back(function_of(frame).named);
    is_start_up_.push_back(!function_of(frame).own && is_start_up_name(tree.frames[frame].shown_name));
  }
  // With these widths the leaf and the library's entry always fit the first line, and an own frame the second.
  const auto own_names = short_names(own_labels, width * 2 / 3);
  const auto other_names = short_names(other_labels, (width - 2 * kCalledBy.size() - kEllipsis.size()) / 2);
  auto next_own = own_names.begin();
  auto next_other = other_names.begin();
  for (Index frame = 0; frame < tree.frames.size(); ++frame)
    names_.push_back(function_of(frame).own ? *next_own++ : *next_other++);

  outwards_.reserve(tree.nodes.size());
  for (Index index = 0; index < tree.nodes.size(); ++index) {
    const CallNode& node = tree.nodes[index];
    Outwards outwards = node.parent == kNone ? Outwards() : outwards_[node.parent];
    if (function_of(node.frame).marker == Marker::truncated) outwards.root = index;
    const bool has_named_caller = outwards.own != kNone && is_named_[tree.nodes[outwards.own].frame];
    if (function_of(node.frame).own && (is_named_[node.frame] || !has_named_caller)) {
      outwards = {index, kNone, outwards.root};
    } else if (outwards.entry == kNone || function_of(tree.nodes[outwards.entry].frame).own) {
      outwards.entry = index;
    }
    outwards_.push_back(outwards);
  }
}

/// Of each run of library frames, only its outermost; and nothing of what leads to the outermost own frame.
ShortPaths::Layout ShortPaths::frames_to_show(Index leaf, bool with_entries) const {
  const std::size_t most = kMaxPathLines * width_ / kCalledBy.size();
  Layout frames;
  const auto add = [&](Index node) {
    const Frame& frame = tree_.frames[tree_.nodes[node].frame];
    const Index shown = frame.called != kNone ? frame.called : tree_.nodes[node].frame;
    if (frames.empty() || name_of(frames.back()) != names_[shown]) frames.push_back(shown);
  };
  add(leaf);
  if (outwards_[leaf].own == kNone) {
    for (Index node = tree_.nodes[leaf].parent; node != kNone && frames.size() < most;
         node = tree_.nodes[node].parent) {
      if (tree_.nodes[node].frame >= tree_.first_group_frame || is_start_up_[tree_.nodes[node].frame]) break;
      add(node);
    }
    return frames;
  }
  for (Index node = leaf; frames.size() < most;) {
    const Index parent = tree_.nodes[node].parent;
    if (parent == kNone || outwards_[parent].own == kNone) break;
    const Index entry = outwards_[parent].entry;
    const bool shows_entry = entry != kNone && is_named_[tree_.nodes[entry].frame] && (with_entries || node == leaf);
    node = shows_entry ? entry : outwards_[parent].own;
    if (node != parent) frames.push_back(kLeftOut);
    add(node);
  }
  if (outwards_[leaf].root != kNone) add(outwards_[leaf].root);
  return frames;
}

std::string_view ShortPaths::name_of(Index entry) const { return entry == kLeftOut ? kEllipsis : names_[entry]; }

/// The libraries between own frames give way to own frames.
ShortPaths::Layout ShortPaths::lay_out(Index leaf) const {
  Layout layout = break_lines(frames_to_show(leaf, true));
  return layout.back() == kLeftOut ? break_lines(frames_to_show(leaf, false)) : layout;
}

ShortPaths::Layout ShortPaths::break_lines(const Layout& frames) const {
  Layout layout{frames.front()};
  std::size_t line = 1;
  std::size_t column = name_of(frames.front()).size();
  for (std::size_t at = 1; at < frames.size(); ++at) {
    const std::size_t step = kCalledBy.size() + name_of(frames[at]).size();
    const bool may_be_cut = line == kMaxPathLines && at + 1 < frames.size();
    if (column + step + (may_be_cut ? kCalledBy.size() + kEllipsis.size() : 0) > width_) {
      if (line++ == kMaxPathLines) {
        if (layout.back() != kLeftOut) layout.push_back(kLeftOut);
        break;
      }
      layout.push_back(kLineBreak);
      column = 0;
    }
    layout.push_back(frames[at]);
    column += step;
  }
  return layout;
}

std::vector<std::string> ShortPaths::spell(const Layout& layout) const {
  std::vector<std::string> lines{std::string(name_of(layout.front()))};
  for (const Index entry : std::span(layout).subspan(1)) {
    if (entry == kLineBreak) {
      lines.emplace_back();
    } else {
      lines.back().append(kCalledBy.substr(lines.back().empty() ? 1 : 0)).append(name_of(entry));
    }
  }
  return lines;
}

std::vector<ShortPath> ShortPaths::heaviest(std::span<const std::pair<Index, Cost>> leaves, std::size_t count) const {
  std::map<Layout, std::size_t> positions;
  std::vector<std::pair<const Layout*, Cost>> merged;
  for (const auto& [leaf, cost] : leaves) {
    const auto [entry, is_new] = positions.try_emplace(lay_out(leaf), merged.size());
    if (is_new) merged.emplace_back(&entry->first, Cost());
    merged[entry->second].second += cost;
  }
  std::ranges::stable_sort(merged, std::greater(), [](const auto& path) { return path.second.weight; });
  merged.resize(std::min(count, merged.size()));
  std::vector<ShortPath> paths;
  paths.reserve(merged.size());
  for (const auto& [layout, cost] : merged) paths.push_back({cost, spell(*layout)});
  return paths;
}

}  // namespace stacktap::report

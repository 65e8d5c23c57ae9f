#include "report/views/short_paths.h"

#include <algorithm>
#include <unordered_map>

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
  for (Index frame = 0; frame < tree.frames.size(); ++frame) {
    is_own_.push_back(function_of(frame).own);
    is_named_.push_back(function_of(frame).named);
    is_start_up_.push_back(!function_of(frame).own && is_start_up_name(tree.frames[frame].shown_name));
  }
  names_ = name_frames(std::vector<bool>(tree.frames.size(), true));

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

/// By frame: names that tell the `chosen` frames apart.
ShortPaths::Names ShortPaths::name_frames(const std::vector<bool>& chosen) const {
  // With these widths the leaf and the library's entry always fit the first line, and an own frame the second.
  const std::size_t own_width = width_ * 2 / 3;
  const std::size_t other_width = (width_ - 2 * kCalledBy.size() - kEllipsis.size()) / 2;
  Names names(chosen.size());
  for (const bool own : {true, false}) {
    std::vector<Index> frames;
    Names labels;
    for (Index frame = 0; frame < chosen.size(); ++frame) {
      if (!chosen[frame] || is_own_[frame] != own) continue;
      const std::string& label = tree_.frames[frame].label;
      frames.push_back(frame);
      labels.push_back(label.substr(0, label.size() - (label.ends_with(kInlinedMark) ? kInlinedMark.size() : 0)));
    }
    labels = short_names(labels, own ? own_width : other_width);
    for (std::size_t index = 0; index < frames.size(); ++index) names[frames[index]] = std::move(labels[index]);
  }
  return names;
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

ShortPaths::Names ShortPaths::spell(const Layout& layout, const Names& names) {
  Names lines{names[layout.front()]};
  for (const Index entry : std::span(layout).subspan(1)) {
    if (entry == kLineBreak) {
      lines.emplace_back();
    } else {
      lines.back().append(kCalledBy.substr(lines.back().empty() ? 1 : 0));
      lines.back().append(entry == kLeftOut ? kEllipsis : names[entry]);
    }
  }
  return lines;
}

std::vector<std::pair<ShortPaths::Layout, Cost>> ShortPaths::heaviest_layouts(const Leaves& leaves,
                                                                              std::size_t count) const {
  const auto hash = [](const Layout& layout) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(layout.data()), layout.size() * sizeof(Index)});
  };
  std::unordered_map<Layout, std::size_t, decltype(hash)> positions(leaves.size());
  std::vector<std::pair<const Layout*, Cost>> merged;
  for (const auto& [leaf, cost] : leaves) {
    const auto [entry, is_new] = positions.try_emplace(lay_out(leaf), merged.size());
    if (is_new) merged.emplace_back(&entry->first, Cost());
    merged[entry->second].second += cost;
  }
  std::ranges::stable_sort(merged, std::greater(), [](const auto& path) { return path.second.weight; });
  std::vector<std::pair<Layout, Cost>> layouts;
  for (const auto& [layout, cost] : std::span(merged).first(std::min(count, merged.size())))
    layouts.emplace_back(*layout, cost);
  return layouts;
}

std::vector<std::vector<ShortPath>> ShortPaths::heaviest(std::span<const Leaves> groups, std::size_t count) const {
  std::vector<std::vector<std::pair<Layout, Cost>>> layouts;
  std::vector<bool> is_shown(names_.size());
  for (const Leaves& leaves : groups) {
    for (const auto& [layout, cost] : layouts.emplace_back(heaviest_layouts(leaves, count))) {
      for (const Index entry : layout) {
        if (entry < is_shown.size()) is_shown[entry] = true;
      }
    }
  }
  // A name need not be told from one that is not shown. The plainer name may be the longer, and then not fit.
  const Names plainer = name_frames(is_shown);
  const auto fits = [&](const std::string& line) { return line.size() <= width_; };
  std::vector<std::vector<ShortPath>> paths;
  for (const auto& group : layouts) {
    paths.emplace_back();
    for (const auto& [layout, cost] : group) {
      const Names lines = spell(layout, plainer);
      paths.back().push_back({cost, std::ranges::all_of(lines, fits) ? lines : spell(layout, names_)});
    }
  }
  return paths;
}

}  // namespace stacktap::report

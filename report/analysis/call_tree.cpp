#include "report/analysis/call_tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "report/analysis/function_names.h"
#include "report/analysis/preorder.h"
#include "report/model/labels.h"
#include "report/model/stack_interner.h"
#include "report/text/printable.h"
#include "report/text/short_name.h"

namespace stacktap::report {
namespace {

constexpr const char* kUnknown = "[unknown]";

/// Merges the profile's stacks of locations into stacks of frames. In `paths_`, a node's "location" is its frame.
class TreeBuilder {
 public:
  TreeBuilder(const Profile& profile, const TreeOptions& options, TreeShape shape)
      : profile_(profile),
        options_(options),
        shape_(shape),
        names_(profile, options),
        known_paths_(profile.run.stacks.size()) {
    for (const Location& location : profile.locations) {
      std::vector<Index>& frames = frames_of_location_.emplace_back();
      for (std::size_t frame = location.functions.size(); frame-- > 0;) frames.push_back(add_frame(location, frame));
    }
    for (const auto& [key, frame] : frame_by_key_) {
      const auto called = frame_by_key_.find({std::get<Index>(key), std::get<SourceLine>(key), false});
      if (std::get<bool>(key) && called != frame_by_key_.end()) frames_[frame].called = called->second;
    }
    no_stack_frame_ = add_named_frame(kUnknown);
  }

  CallTree build(Index event) && {
    const std::vector<Total>& totals = profile_.run.totals;
    CallTree tree{.reversed = options_.reverse,
                  .by_total = options_.by_total,
                  .node_of_total = std::vector<Index>(totals.size(), kNone)};
    tree.first_group_frame = static_cast<Index>(frames_.size());
    frame_by_label_.clear();
    std::map<Index, std::vector<Index>> totals_by_group;
    std::map<std::pair<Index, Index>, Index> known_groups;
    for (Index index = 0; index < totals.size(); ++index) {
      const Total& total = totals[index];
      if (event != kEveryEvent && (total.event != event || (total.samples == 0 && total.weight == 0))) continue;
      const auto [group, is_new] =
          known_groups.try_emplace({total.thread, options_.group.empty() ? kNone : total.labels});
      if (is_new) group->second = add_group(total);
      totals_by_group[group->second].push_back(index);
    }
    std::vector<std::pair<Index, Cost>> costs;
    for (const auto& [group, indexes] : totals_by_group) {
      for (const Index index : indexes) {
        tree.node_of_total[index] = add_stack(group, totals[index].stack);
        costs.emplace_back(tree.node_of_total[index], Cost{totals[index].samples, totals[index].weight});
        tree.total += costs.back().second;
      }
    }
    tree.frames = std::move(frames_);
    const auto position = lay_out(costs, tree);
    for (Index& node : tree.node_of_total) node = node == kNone ? kNone : position[node];
    for (const auto& [group, indexes] : totals_by_group) {
      if (group != kNone) tree.groups.push_back(position[group]);
    }
    std::ranges::sort(tree.groups, [&](Index a, Index b) {
      return std::tie(tree.nodes[b].total.weight, a) < std::tie(tree.nodes[a].total.weight, b);
    });
    return tree;
  }

 private:
  Index add_frame(Frame frame, bool merges_by_label) {
    const auto added = static_cast<Index>(frames_.size());
    const Index index = merges_by_label ? frame_by_label_.try_emplace(frame.label, added).first->second : added;
    if (index == added) frames_.push_back(std::move(frame));
    return index;
  }

  Index add_named_frame(const std::string& name) {
    return add_frame({.name = name, .label = printable(name), .shown_name = name}, true);
  }

  Index add_frame(const Location& location, std::size_t position) {
    const Index index = names_.first_of(location.functions[position]);
    const SourceLine line = options_.lines ? line_of(location, position) : SourceLine();
    const Function& function = profile_.functions[index];
    // A JVM inlines anew as it runs, which would split each method's time by the moment of the sample.
    const bool inlined = position + 1 < location.functions.size() && function.language != kJavaLanguage;
    const auto [entry, is_new] = frame_by_key_.try_emplace({index, line, inlined});
    if (!is_new) return entry->second;

    const std::string module(module_name(profile_, function.module));
    std::string label = names_.shown(index);
    if (options_.modules && function.named && !module.empty()) label = module + '`' + label;
    if (line.file != kNone) label += ' ' + brief_place(profile_, line);
    if (inlined) label += kInlinedMark;
    return entry->second =
               add_frame({function.name, module, printable(label), names_.shown(index), index, line, inlined},
                         shape_.merge_equal_labels || label == kUnknown);
  }

  /// The node below which the stack of `total` goes; kNone if nothing is kept apart.
  Index add_group(const Total& total) {
    const Run& run = profile_.run;
    const Thread* thread = total.thread == kNone ? nullptr : &run.threads[total.thread];
    const Process* process = thread && thread->process != kNone ? &run.processes[thread->process] : nullptr;
    Index group = kNone;
    const auto nest = [&](const std::string& name) { group = paths_.intern(group, add_named_frame(name)); };
    if (options_.processes)
      nest(process ? fmt::format("[{} pid={}]", process->name, process->pid) : "[unknown process]");
    if (options_.threads) nest(thread ? fmt::format("[{} tid={}]", thread->name, thread->tid) : "[unknown thread]");
    if (const std::string& key = options_.group; !key.empty()) {
      const std::string_view value = label_of(run, total.labels, key);
      nest(value.empty() ? fmt::format("[no {}]", key) : fmt::format("[{}={}]", key, value));
    }
    return group;
  }

  Index extend(Index path, Index frame) {
    const bool folds = shape_.fold_recursion && path != kNone && paths_.nodes()[path].location == frame;
    return folds ? path : paths_.intern(path, frame);
  }

  /// Visits only the part of `stack` that is new to `group`, so call it for one group after another.
  Index add_stack(Index group, Index stack) {
    if (stack == kNone) return paths_.intern(group, no_stack_frame_);
    const auto& stacks = profile_.run.stacks;
    const auto is_known = [&](Index node) {
      return known_paths_[node].path != kNone && known_paths_[node].group == group;
    };
    if (options_.reverse && !is_known(stack)) known_paths_[stack] = {group, add_reversed_stack(group, stack)};
    for (; stack != kNone && !is_known(stack); stack = stacks[stack].parent) pending_.push_back(stack);
    Index path = stack == kNone ? group : known_paths_[stack].path;
    for (; !pending_.empty(); pending_.pop_back()) {
      for (const Index frame : frames_of_location_[stacks[pending_.back()].location]) path = extend(path, frame);
      known_paths_[pending_.back()] = {group, path};
    }
    return path;
  }

  Index add_reversed_stack(Index path, Index stack) {
    for (; stack != kNone; stack = profile_.run.stacks[stack].parent) {
      const std::vector<Index>& frames = frames_of_location_[profile_.run.stacks[stack].location];
      for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) path = extend(path, *frame);
    }
    return path;
  }

  /// Fills `tree.nodes`, and returns where each path went.
  std::vector<Index> lay_out(const std::vector<std::pair<Index, Cost>>& costs, CallTree& tree) const {
    const auto& paths = paths_.nodes();
    const auto count = static_cast<Index>(paths.size());
    std::vector<Cost> totals(count);
    for (const auto& [path, cost] : costs) totals[path] += cost;
    for (Index path = count; path-- > 0;) {
      if (paths[path].parent != kNone) totals[paths[path].parent] += totals[path];
    }
    const auto comes_first = [&](Index a, Index b) {
      const Frame& frame_a = tree.frames[paths[a].location];
      const Frame& frame_b = tree.frames[paths[b].location];
      return std::tie(totals[b].weight, frame_a.label, frame_a.module, a) <
             std::tie(totals[a].weight, frame_b.label, frame_b.module, b);
    };
    auto position = lay_out_in_preorder(paths, comes_first, tree.nodes);
    for (Index path = 0; path < count; ++path) tree.nodes[position[path]].total = totals[path];
    for (const auto& [path, cost] : costs) tree.nodes[position[path]].self += cost;
    return position;
  }

  struct KnownPath {
    Index group = kNone;
    Index path = kNone;
  };

  const Profile& profile_;
  const TreeOptions& options_;
  TreeShape shape_;
  FunctionNames names_;
  std::vector<Frame> frames_;
  std::map<std::tuple<Index, SourceLine, bool>, Index> frame_by_key_;  ///< By function, line and whether it is inlined.
  std::unordered_map<std::string, Index> frame_by_label_;
  std::vector<std::vector<Index>> frames_of_location_;  ///< Outermost first.
  Index no_stack_frame_ = kNone;
  StackInterner paths_;
  std::vector<KnownPath> known_paths_;  ///< By the profile's stack node.
  std::vector<Index> pending_;
};

}  // namespace

CallTree build_call_tree(const Profile& profile, Index event, const TreeOptions& options, TreeShape shape) {
  return TreeBuilder(profile, options, shape).build(event);
}

Cost CallTree::self_of(Index node) const {
  if (!reversed) return nodes[node].self;
  const Index parent = nodes[node].parent;
  const bool is_root = parent == kNone || nodes[parent].frame >= first_group_frame;
  return is_root && nodes[node].frame < first_group_frame ? nodes[node].total : Cost();
}

std::vector<FunctionCost> CallTree::functions(Index group) const {
  struct Tally {
    FunctionCost cost;
    Index counted_until = 0;  ///< Nodes before this are inside a call that the total already has.
  };
  std::unordered_map<Index, Tally> tallies;
  const auto end = group == kNone ? static_cast<Index>(nodes.size()) : nodes[group].end;
  for (Index index = group == kNone ? 0 : group; index < end; ++index) {
    const CallNode& node = nodes[index];
    if (node.frame >= first_group_frame) continue;
    const Frame& frame = frames[node.frame];
    Tally& tally = tallies[frame.called == kNone ? node.frame : frame.called];
    if (tally.cost.frame == kNone || !frame.inlined) tally.cost.frame = node.frame;
    tally.cost.self += self_of(index);
    if (index < tally.counted_until) continue;
    tally.cost.total += node.total;
    tally.counted_until = node.end;
  }
  std::vector<FunctionCost> costs;
  costs.reserve(tallies.size());
  for (const auto& [frame, tally] : tallies) costs.push_back(tally.cost);
  const auto weights = [&](const FunctionCost& cost) {
    return std::pair(by_total ? cost.total.weight : cost.self.weight, by_total ? cost.self.weight : cost.total.weight);
  };
  std::ranges::sort(costs, [&](const FunctionCost& a, const FunctionCost& b) {
    if (weights(a) != weights(b)) return weights(a) > weights(b);
    return std::tie(frames[a.frame].label, frames[a.frame].module, a.frame) <
           std::tie(frames[b.frame].label, frames[b.frame].module, b.frame);
  });
  return costs;
}

std::vector<Index> CallTree::leaves() const {
  std::vector<Index> found;
  for (Index index = 0; index < nodes.size(); ++index) {
    if (!nodes[index].self.empty()) found.push_back(index);
  }
  std::ranges::stable_sort(found, std::greater(), [&](Index index) { return nodes[index].self.weight; });
  return found;
}

void CallTree::tell_modules_apart() {
  std::vector<bool> is_used(frames.size());
  for (const CallNode& node : nodes) is_used[node.frame] = true;
  std::unordered_map<std::string_view, std::set<std::string_view>> modules_by_name;
  for (Index index = 0; index < frames.size(); ++index) {
    if (is_used[index]) modules_by_name[frames[index].shown_name].insert(frames[index].module);
  }
  for (Frame& frame : frames) {
    if (frame.module.empty() || modules_by_name[frame.shown_name].size() < 2) continue;
    const std::string prefix = printable(frame.module) + '`';
    if (!frame.label.starts_with(prefix)) frame.label.insert(0, prefix);
  }
}

std::string CallTree::group_title(Index group) const {
  const Index outer = nodes[group].parent;
  return outer == kNone ? label(group) : group_title(outer) + ' ' + label(group);
}

}  // namespace stacktap::report

#include "report/analysis/call_tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>

#include "report/model/interned.h"
#include "report/model/stack_interner.h"
#include "report/text/printable.h"

namespace stacktap::report {
namespace {

/// Merges the profile's stacks of locations into stacks of frames. In `paths_`, a node's "location" is its frame.
class TreeBuilder {
 public:
  TreeBuilder(const Profile& profile, const ReportOptions& options, TreeShape shape)
      : profile_(profile), options_(options), shape_(shape), known_paths_(profile.run.stacks.size()) {
    for (const Function& function : profile.functions) frame_of_function_.push_back(add_frame(function));
    no_stack_frame_ = add_frame({.name = "[unknown]"});
  }

  CallTree build(Index event) && {
    CallTree tree;
    std::map<Index, std::vector<const Total*>> totals_by_group;
    std::map<Index, Index> group_of_thread;
    tree.first_group_frame = static_cast<Index>(frames_.size());
    for (const Total& total : profile_.run.totals) {
      if (total.event != event || (total.samples == 0 && total.weight == 0)) continue;
      const auto [group, is_new] = group_of_thread.try_emplace(total.thread);
      if (is_new) group->second = add_group(total.thread);
      totals_by_group[group->second].push_back(&total);
    }
    std::vector<std::pair<Index, Cost>> costs;
    for (const auto& [group, totals] : totals_by_group) {
      for (const Total* total : totals) {
        costs.emplace_back(add_stack(group, total->stack), Cost{total->samples, total->weight});
        tree.total += costs.back().second;
      }
    }
    tree.frames = std::move(frames_).take();
    const auto position = lay_out(costs, tree);
    for (const auto& [group, totals] : totals_by_group) {
      if (group != kNone) tree.groups.push_back(position[group]);
    }
    std::ranges::sort(tree.groups, [&](Index a, Index b) {
      return std::tie(tree.nodes[b].total.weight, a) < std::tie(tree.nodes[a].total.weight, b);
    });
    return tree;
  }

 private:
  // A name is one function in every build of its module, but an offset means something in one build only.
  Index add_frame(const Function& function) {
    Frame frame{.name = function.name, .module = std::string(module_name(profile_, function.module))};
    const bool shows_module = options_.modules && function.named && !frame.module.empty();
    frame.label = printable(shows_module ? frame.module + '`' + frame.name : frame.name);
    if (shape_.merge_equal_labels) return frames_.intern({false, frame.label, "", ""}, frame);
    const bool is_offset = !function.named && function.module != kNone;
    return frames_.intern(
        {false, frame.name, frame.module, is_offset ? profile_.modules[function.module].build_id : ""}, frame);
  }

  Index add_group_node(Index parent, const std::string& name) {
    return paths_.intern(parent, frames_.intern({true, name, "", ""}, {.name = name, .label = printable(name)}));
  }

  /// The node below which the stacks of `thread` go; kNone if nothing is kept apart.
  Index add_group(Index thread_index) {
    const Thread* thread = thread_index == kNone ? nullptr : &profile_.run.threads[thread_index];
    const Process* process = thread && thread->process != kNone ? &profile_.run.processes[thread->process] : nullptr;
    Index group = kNone;
    if (options_.processes) {
      group = add_group_node(group,
                             process ? fmt::format("[{} pid={}]", process->name, process->pid) : "[unknown process]");
    }
    if (options_.threads) {
      group =
          add_group_node(group, thread ? fmt::format("[{} tid={}]", thread->name, thread->tid) : "[unknown thread]");
    }
    return group;
  }

  /// Visits only the part of `stack` that is new to `group`, so call it for one group after another.
  Index add_stack(Index group, Index stack) {
    if (stack == kNone) return paths_.intern(group, no_stack_frame_);
    const auto& stacks = profile_.run.stacks;
    const auto is_known = [&](Index node) {
      return known_paths_[node].path != kNone && known_paths_[node].group == group;
    };
    for (; stack != kNone && !is_known(stack); stack = stacks[stack].parent) pending_.push_back(stack);
    Index path = stack == kNone ? group : known_paths_[stack].path;
    for (; !pending_.empty(); pending_.pop_back()) {
      const auto& functions = profile_.locations[stacks[pending_.back()].location].functions;
      for (auto function = functions.rbegin(); function != functions.rend(); ++function) {
        const Index frame = frame_of_function_[*function];
        const bool folds = shape_.fold_recursion && path != kNone && paths_.nodes()[path].location == frame;
        if (!folds) path = paths_.intern(path, frame);
      }
      known_paths_[pending_.back()] = {group, path};
    }
    return path;
  }

  /// Fills `tree.nodes`, and returns where each path went.
  std::vector<Index> lay_out(const std::vector<std::pair<Index, Cost>>& costs, CallTree& tree) const {
    const auto& paths = paths_.nodes();
    const auto count = static_cast<Index>(paths.size());
    std::vector<Cost> totals(count);
    std::vector<Index> sizes(count, 1);
    for (const auto& [path, cost] : costs) totals[path] += cost;
    for (Index path = count; path-- > 0;) {
      if (paths[path].parent == kNone) continue;
      totals[paths[path].parent] += totals[path];
      sizes[paths[path].parent] += sizes[path];
    }

    // Roots first (kNone + 1 is 0), then by parent: every parent is placed before its children.
    std::vector<Index> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](Index a, Index b) {
      if (paths[a].parent != paths[b].parent) return paths[a].parent + 1 < paths[b].parent + 1;
      const Frame& frame_a = tree.frames[paths[a].location];
      const Frame& frame_b = tree.frames[paths[b].location];
      return std::tie(totals[b].weight, frame_a.label, frame_a.module) <
             std::tie(totals[a].weight, frame_b.label, frame_b.module);
    });

    std::vector<Index> position(count);
    tree.nodes.resize(count);
    Index parent = kNone;
    Index next = 0;
    for (const Index path : order) {
      if (paths[path].parent != parent) {
        parent = paths[path].parent;
        next = position[parent] + 1;
      }
      position[path] = next;
      tree.nodes[next] = {.frame = paths[path].location,
                          .parent = parent == kNone ? kNone : position[parent],
                          .end = next + sizes[path],
                          .depth = parent == kNone ? 0 : tree.nodes[position[parent]].depth + 1,
                          .total = totals[path]};
      next += sizes[path];
    }
    for (const auto& [path, cost] : costs) tree.nodes[position[path]].self += cost;
    return position;
  }

  struct KnownPath {
    Index group = kNone;
    Index path = kNone;
  };

  const Profile& profile_;
  const ReportOptions& options_;
  TreeShape shape_;
  Interned<Frame, bool, std::string, std::string, std::string> frames_;  ///< The flag is set for a group's frame.
  std::vector<Index> frame_of_function_;
  Index no_stack_frame_ = kNone;
  StackInterner paths_;
  std::vector<KnownPath> known_paths_;  ///< By the profile's stack node.
  std::vector<Index> pending_;
};

}  // namespace

CallTree build_call_tree(const Profile& profile, Index event, const ReportOptions& options, TreeShape shape) {
  return TreeBuilder(profile, options, shape).build(event);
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
    Tally& tally = tallies[node.frame];
    tally.cost.frame = node.frame;
    tally.cost.self += node.self;
    if (index < tally.counted_until) continue;
    tally.cost.total += node.total;
    tally.counted_until = node.end;
  }
  std::vector<FunctionCost> costs;
  costs.reserve(tallies.size());
  for (const auto& [frame, tally] : tallies) costs.push_back(tally.cost);
  std::ranges::sort(costs, [&](const FunctionCost& a, const FunctionCost& b) {
    return std::tie(b.self.weight, b.total.weight, frames[a.frame].label, frames[a.frame].module) <
           std::tie(a.self.weight, a.total.weight, frames[b.frame].label, frames[b.frame].module);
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

std::string CallTree::group_title(Index group) const {
  const Index process = nodes[group].parent;
  return process == kNone ? label(group) : label(process) + ' ' + label(group);
}

}  // namespace stacktap::report

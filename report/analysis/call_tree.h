// One event of a Profile as a tree of functions. Views read this, so they agree on what counts as one function.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/model/cost.h"
#include "report/model/option_groups.h"
#include "report/model/profile.h"

namespace stacktap::report {

/// A function (with `--lines`, one line of it), a marker, or the name of a group that is kept apart. A function that
/// is both called and inlined has a frame for each.
struct Frame {
  std::string name;        ///< Whole. Any bytes.
  std::string module;      ///< The file's base name, in any bytes; empty if there is none.
  std::string label;       ///< What a text view prints: printable, and with the module, line and mark that apply.
  std::string shown_name;  ///< Shortened, unless the options ask for it whole. Any bytes.
  Index function = kNone;  ///< In the profile; kNone for a group.
  SourceLine line;         ///< Only with `--lines`.
  bool inlined = false;
  Index called = kNone;  ///< Of an inlined frame: the frame of the same function when it is called, if there is one.
};

struct CallNode {
  Index frame = kNone;
  Index parent = kNone;
  Index end = 0;    ///< The node's descendants are those after it and before this index.
  Index depth = 0;  ///< 0 for a root.
  Cost self;        ///< Of the stacks that end here. In a reversed tree, they end at their outermost caller.
  Cost total;
};

struct FunctionCost {
  Index frame = kNone;
  Cost self;
  Cost total;  ///< A recursive function counts once per stack.
};

struct TreeShape {
  bool merge_equal_labels = false;  ///< Functions of different modules are one if they print alike.
  bool fold_recursion = false;      ///< A function that calls itself directly stays one node.
};

struct CallTree {
  std::vector<Frame> frames;
  std::vector<CallNode> nodes;  ///< In preorder, heaviest sibling first; ties go by label.
  /// The nodes of the threads, processes or label values that are kept apart, heaviest first. Every stack is below one
  /// of them, if there are any.
  std::vector<Index> groups;
  Cost total;
  bool reversed = false;             ///< The sampled functions are the roots, and their callers are below them.
  bool by_total = false;             ///< The order of `functions`.
  std::vector<Index> node_of_total;  ///< For each of the run's totals, the node at which it ends; else kNone.

  /// What was sampled in the node's own frame, whichever way up the tree is.
  [[nodiscard]] Cost self_of(Index node) const;

  [[nodiscard]] const std::string& label(Index node) const { return frames[nodes[node].frame].label; }

  /// The functions below the node `group`, or in the whole tree for kNone, by self weight or by total. One
  /// that is both called and inlined there is listed once.
  [[nodiscard]] std::vector<FunctionCost> functions(Index group = kNone) const;

  /// The nodes at which stacks end, heaviest first.
  [[nodiscard]] std::vector<Index> leaves() const;

  /// The group's label, after those of the groups that it is in.
  [[nodiscard]] std::string group_title(Index group) const;

  /// Puts the module before each label that a function of another module has too, for a view that shows no modules.
  void tell_modules_apart();

  Index first_group_frame = kNone;  ///< Frames from here on are groups.
};

/// For a tree with a node for each of the run's totals. Its costs mix units, and give no more than an order.
inline constexpr Index kEveryEvent = kNone;

[[nodiscard]] CallTree build_call_tree(const Profile& profile, Index event, const TreeOptions& options,
                                       TreeShape shape = {});

}  // namespace stacktap::report

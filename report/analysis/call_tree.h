// One event of a Profile as a tree of functions. Views read this, so they agree on what counts as one function.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/analysis/cost.h"
#include "report/model/profile.h"
#include "report/options.h"

namespace stacktap::report {

/// A function, a marker, or the name of a thread or process that is kept apart.
struct Frame {
  std::string name;    ///< Any bytes.
  std::string module;  ///< The file's base name, in any bytes; empty if there is none.
  std::string label;   ///< What a text view prints: printable, and with the module if the options ask for it.
};

struct CallNode {
  Index frame = kNone;
  Index parent = kNone;
  Index end = 0;    ///< The node's descendants are those after it and before this index.
  Index depth = 0;  ///< 0 for a root.
  Cost self;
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
  /// The nodes of the threads or processes that are kept apart, heaviest first. Every stack is below one of them, if
  /// there are any.
  std::vector<Index> groups;
  Cost total;

  [[nodiscard]] const std::string& label(Index node) const { return frames[nodes[node].frame].label; }

  /// The functions below the node `group`, or in the whole tree for kNone, by self weight and then by total.
  [[nodiscard]] std::vector<FunctionCost> functions(Index group = kNone) const;

  /// The nodes at which stacks end, heaviest first.
  [[nodiscard]] std::vector<Index> leaves() const;

  /// The group's label, after that of its process if both are kept apart.
  [[nodiscard]] std::string group_title(Index group) const;

  Index first_group_frame = kNone;  ///< Frames from here on are threads and processes.
};

[[nodiscard]] CallTree build_call_tree(const Profile& profile, Index event, const ReportOptions& options,
                                       TreeShape shape = {});

}  // namespace stacktap::report

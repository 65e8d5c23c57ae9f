// Lays a tree of paths out in one array, each node before its descendants.
#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "report/model/run.h"

namespace stacktap::report {

/// Fills in `frame`, `parent`, `end` and `depth` of `nodes`, with siblings in the order of `comes_first(path, path)`.
/// A path's "location" is its frame. Returns where each path went.
template <class Node, class Order>
std::vector<Index> lay_out_in_preorder(const std::vector<StackNode>& paths, Order comes_first,
                                       std::vector<Node>& nodes) {
  const auto count = static_cast<Index>(paths.size());
  std::vector<Index> sizes(count, 1);
  for (Index path = count; path-- > 0;) {
    if (paths[path].parent != kNone) sizes[paths[path].parent] += sizes[path];
  }

  // Roots first (kNone + 1 is 0), then by parent: every parent is placed before its children.
  std::vector<Index> ends(count + 2, 0);
  for (const StackNode& path : paths) ++ends[Index{path.parent + 1} + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Index> order(count);
  for (Index path = 0; path < count; ++path) order[ends[Index{paths[path].parent + 1}]++] = path;
  Index start = 0;
  for (const Index end : ends) {
    if (end > start + 1) std::sort(order.begin() + start, order.begin() + end, comes_first);
    start = end;
  }

  std::vector<Index> position(count);
  nodes.resize(count);
  Index parent = kNone;
  Index next = 0;
  for (const Index path : order) {
    if (paths[path].parent != parent) {
      parent = paths[path].parent;
      next = position[parent] + 1;
    }
    position[path] = next;
    nodes[next] = {.frame = paths[path].location,
                   .parent = parent == kNone ? kNone : position[parent],
                   .end = next + sizes[path],
                   .depth = parent == kNone ? 0 : nodes[position[parent]].depth + 1};
    next += sizes[path];
  }
  return position;
}

}  // namespace stacktap::report

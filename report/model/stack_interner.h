// Builds a stack tree in which equal prefixes are stored once.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "report/model/run.h"

namespace stacktap::report {

/// A report interns millions of nodes, so this is an open-addressed table: a node-based map would allocate for each.
class StackInterner {
 public:
  /// The node for `location` called from `parent` (kNone for a root), added if it is new.
  Index intern(Index parent, Index location) {
    const StackNode node{.location = location, .parent = parent};
    Index& slot = slot_for(node);
    if (slot != kNone) return slot;
    const Index added = slot = static_cast<Index>(nodes_.size());
    nodes_.push_back(node);
    if (nodes_.size() * 2 > slots_.size()) grow();
    return added;
  }

  [[nodiscard]] const std::vector<StackNode>& nodes() const { return nodes_; }
  [[nodiscard]] std::vector<StackNode> take() && { return std::move(nodes_); }

 private:
  Index& slot_for(StackNode node) {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    std::uint64_t hash = std::bit_cast<std::uint64_t>(node) * kGoldenRatio;
    hash = ((hash ^ (hash >> 32)) * kGoldenRatio) >> 32;
    for (;; ++hash) {
      Index& slot = slots_[hash & (slots_.size() - 1)];
      if (slot == kNone || (nodes_[slot].parent == node.parent && nodes_[slot].location == node.location)) return slot;
    }
  }

  void grow() {
    slots_.assign(slots_.size() * 4, kNone);
    for (Index index = 0; index < nodes_.size(); ++index) slot_for(nodes_[index]) = index;
  }

  std::vector<StackNode> nodes_;
  std::vector<Index> slots_ = std::vector<Index>(256, kNone);  ///< Its size is a power of two.
};

}  // namespace stacktap::report

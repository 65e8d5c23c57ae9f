// Builds a stack tree in which equal prefixes are stored once.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "report/model/run.h"

namespace stacktap::report {

/// A report interns millions of nodes, so this is an open-addressed table: a node-based map would allocate for each.
/// Most nodes come straight after their parent. They are found there, and stay out of the table.
class StackInterner {
 public:
  /// The node for `location` called from `parent` (kNone for a root), added if it is new.
  Index intern(Index parent, Index location) {
    const StackNode node{.location = location, .parent = parent};
    const auto added = static_cast<Index>(nodes_.size());
    const Index next = parent + 1;  // 0 for a root.
    if (next == added && next >= first_unused_next_) return nodes_.push_back(node), added;
    if (next < added && nodes_[next].parent == parent && nodes_[next].location == location) return next;

    Index& slot = slot_for(node);
    if (slot != kNone) return slot;
    slot = added;
    first_unused_next_ = std::max(first_unused_next_, std::uint64_t{next} + 1);
    nodes_.push_back(node);
    if (++slots_used_ * 2 > slots_.size()) grow();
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
    for (const Index index : std::exchange(slots_, std::vector<Index>(slots_.size() * 4, kNone))) {
      if (index != kNone) slot_for(nodes_[index]) = index;
    }
  }

  std::vector<StackNode> nodes_;
  std::vector<Index> slots_ = std::vector<Index>(256, kNone);  ///< Its size is a power of two.
  std::size_t slots_used_ = 0;
  std::uint64_t first_unused_next_ = 0;  ///< Any two numbers may be interned, so a "parent" need not exist yet.
};

}  // namespace stacktap::report

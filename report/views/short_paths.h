// Call paths in a line or two: the leaf, the library function that own code called, and the own frames.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "report/analysis/call_tree.h"

namespace stacktap::report {

struct ShortPath {
  Cost cost;
  std::vector<std::string> lines;  ///< `leaf <- ... <- caller`
};

/// Nodes of a call tree, each with the cost of the path to it.
using Leaves = std::vector<std::pair<Index, Cost>>;

class ShortPaths {
 public:
  /// `tree` must not be reversed, and must outlive this. Lines have `width` bytes, which is 32 or more.
  ShortPaths(const Profile& profile, const CallTree& tree, std::size_t width);

  /// For each of the groups that one view shows, its `count` heaviest paths. Stacks that differ only in what is left
  /// out are one path.
  [[nodiscard]] std::vector<std::vector<ShortPath>> heaviest(std::span<const Leaves> groups, std::size_t count) const;

 private:
  using Layout = std::vector<Index>;
  using Names = std::vector<std::string>;

  [[nodiscard]] Names name_frames(const std::vector<bool>& chosen) const;
  [[nodiscard]] Layout frames_to_show(Index leaf, bool with_entries) const;
  [[nodiscard]] Layout break_lines(const Layout& frames) const;
  [[nodiscard]] Layout lay_out(Index leaf) const;
  [[nodiscard]] std::string_view name_of(Index entry) const;
  [[nodiscard]] std::vector<std::pair<Layout, Cost>> heaviest_layouts(const Leaves& leaves, std::size_t count) const;
  [[nodiscard]] static Names spell(const Layout& layout, const Names& names);

  /// What a path passes on its way out from a node.
  struct Outwards {
    Index own = kNone;    ///< The nearest own node, which may be this one. One with a name comes before any without.
    Index entry = kNone;  ///< The outermost of the library nodes that this one is among.
    Index root = kNone;   ///< The `[truncated]` above it.
  };

  const CallTree& tree_;
  std::size_t width_;
  Names names_;  ///< This and the next three are by frame.
  std::vector<bool> is_own_;
  std::vector<bool> is_named_;
  std::vector<bool> is_start_up_;
  std::vector<Outwards> outwards_;  ///< By node.
};

}  // namespace stacktap::report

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

class ShortPaths {
 public:
  /// `tree` must not be reversed, and must outlive this. Lines have `width` bytes, which is 32 or more.
  ShortPaths(const Profile& profile, const CallTree& tree, std::size_t width);

  /// The `count` heaviest paths to these nodes of the tree. Stacks that differ only in what is left out are one path.
  [[nodiscard]] std::vector<ShortPath> heaviest(std::span<const std::pair<Index, Cost>> leaves,
                                                std::size_t count) const;

 private:
  using Layout = std::vector<Index>;

  [[nodiscard]] Layout frames_to_show(Index leaf, bool with_entries) const;
  [[nodiscard]] Layout break_lines(const Layout& frames) const;
  [[nodiscard]] Layout lay_out(Index leaf) const;
  [[nodiscard]] std::string_view name_of(Index entry) const;
  [[nodiscard]] std::vector<std::string> spell(const Layout& layout) const;

  /// What a path passes on its way out from a node.
  struct Outwards {
    Index own = kNone;    ///< The nearest own node, which may be this one. One with a name comes before any without.
    Index entry = kNone;  ///< The outermost of the library nodes that this one is among.
    Index root = kNone;   ///< The `[truncated]` above it.
  };

  const CallTree& tree_;
  std::size_t width_;
  std::vector<std::string> names_;  ///< By frame.
  std::vector<bool> is_named_;      ///< By frame.
  std::vector<bool> is_start_up_;   ///< By frame.
  std::vector<Outwards> outwards_;  ///< By node.
};

}  // namespace stacktap::report

// The overview's call paths: as much of each stack as a few lines hold.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "report/analysis/call_tree.h"

namespace stacktap::report {

struct HotPath {
  Cost cost;
  std::vector<std::string> lines;  ///< `leaf <- caller <- ...`
};

/// The `count` heaviest, in lines of `width` bytes (32 or more). Outer callers that do not fit are cut, and stacks
/// that differ only there are one path.
[[nodiscard]] std::vector<HotPath> hottest_paths(const CallTree& tree, std::size_t count, std::size_t width);

}  // namespace stacktap::report

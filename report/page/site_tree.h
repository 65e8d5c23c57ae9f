#pragma once

#include <string_view>
#include <vector>

#include "report/analysis/call_tree.h"
#include "report/model/profile.h"
#include "report/page/page_data.h"

namespace stacktap::report::page {

struct ProfileTree {
  SiteTree tree;
  std::vector<Index> node_of_total;
};

/// Fills in the names alone.
[[nodiscard]] Function describe_function(const Frame& frame, std::string_view terse);

/// The stacks that have totals, with inlined calls spelled out. The last node has no total: the Mine switch moves
/// stacks without own code there.
[[nodiscard]] ProfileTree build_site_tree(const Profile& profile, const TreeOptions& options);

}  // namespace stacktap::report::page

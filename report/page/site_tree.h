#pragma once

#include <vector>

#include "report/model/profile.h"
#include "report/page/page_data.h"

namespace stacktap::report::page {

struct ProfileTree {
  SiteTree tree;
  std::vector<Index> node_of_total;
};

/// The stacks that have totals, with inlined calls spelled out.
[[nodiscard]] ProfileTree build_site_tree(const Profile& profile, const TreeOptions& options);

}  // namespace stacktap::report::page

#pragma once

#include <vector>

#include "report/model/profile.h"
#include "report/page/page_data.h"

namespace stacktap::report::page {

struct ProfileTree {
  SiteTree tree;
  std::vector<Index> node_of_total;
};

/// The stacks that have totals, with inlined calls spelled out. Functions count as one where they do in a CallTree.
[[nodiscard]] ProfileTree build_site_tree(const Profile& profile, const ReportOptions& options);

}  // namespace stacktap::report::page

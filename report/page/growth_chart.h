// The page's chart of live bytes over time.
#pragma once

#include "report/analysis/request.h"
#include "report/page/page_data.h"

namespace stacktap::report::page {

/// Empty unless the request is for `alloc:live`, and the profile has its history.
[[nodiscard]] std::optional<GrowthChart> chart_growth(const Request& request);

}  // namespace stacktap::report::page

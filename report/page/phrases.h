// What the page and the SVG say above and below their graph. All of it is printable.
#pragma once

#include <string>

#include "report/analysis/health.h"
#include "report/analysis/request.h"

namespace stacktap::report::page {

[[nodiscard]] std::string title_of(const Run& run);

/// `1.00 s of cpu in 2.00 s (0.50 cores), 1 process, 2 threads`, less what the profile does not know.
[[nodiscard]] std::string summary_line(const Request& request, const Health& health);

/// The health figures, or why there are no samples.
[[nodiscard]] std::string health_line(const Request& request, const Health& health);

}  // namespace stacktap::report::page

// The page as the options ask for it: as a file, and live, for `serve`.
#pragma once

#include <iosfwd>
#include <string_view>

#include "report/analysis/request.h"
#include "report/options.h"

namespace stacktap::report {

void write_page(const Request& request, const ReportOptions& options, std::ostream& out);

/// Narrows, and writes a page that keeps itself current by asking for its own URL again. `notice` is shown on top,
/// unless it is empty. Times are shown by the clock, so the run needs its start time.
void write_live_page(Profile profile, const ReportOptions& options, std::string_view notice, std::ostream& out);

/// A live page with no profile. A browser that shows one already keeps it, below `notice`.
void write_waiting_page(std::string_view notice, std::ostream& out);

}  // namespace stacktap::report

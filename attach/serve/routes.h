// Go's pprof endpoints, and the page.
#pragma once

#include <httplib.h>

#include "attach/serve/profile_source.h"
#include "report/options.h"

namespace stacktap {

/// All four arguments must outlive the server's threads.
void add_routes(httplib::Server& server, ProfileSource& source, const Plan& plan, const report::ReportOptions& options);

}  // namespace stacktap

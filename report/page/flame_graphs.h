// The flame graph as a page and as a picture.
#pragma once

#include <iosfwd>
#include "report/analysis/request.h"
#include "report/model/option_groups.h"

namespace stacktap::report {

void write_html(const Request& request, const TreeOptions& options, const SourceOptions& sources, std::ostream& out);
void write_svg(const Request& request, const TreeOptions& options, std::ostream& out);

}  // namespace stacktap::report

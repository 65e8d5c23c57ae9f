// The flame graph as a page and as a picture.
#pragma once

#include <iosfwd>
#include <optional>
#include <string_view>

#include "report/analysis/request.h"
#include "report/model/option_groups.h"
#include "report/page/page_data.h"

namespace stacktap::report {

/// With a `notice`, even an empty one, the page is live: it keeps asking its server for a newer one.
void write_html(const Request& request, const page::Opening& opening, const SourceOptions& sources,
                std::optional<std::string_view> notice, std::ostream& out);

void write_svg(const Request& request, const TreeOptions& options, std::ostream& out);

}  // namespace stacktap::report

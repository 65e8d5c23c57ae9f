#include "report/live_page.h"

#include "report/analysis/filters/filters.h"
#include "report/page/flame_graphs.h"
#include "report/report.h"
#include "report/text/printable.h"

namespace stacktap::report {
namespace {

page::Opening opening_for(const ReportOptions& options) { return {.tree = options.tree}; }

}  // namespace

void write_page(const Request& request, const ReportOptions& options, std::ostream& out) {
  write_html(request, opening_for(options), options.sources, std::nullopt, out);
}

void write_live_page(Profile profile, const ReportOptions& options, std::string_view notice, std::ostream& out) {
  ReportOptions as_page = options;
  as_page.output = "html";
  const Index event = narrow(profile, as_page);
  write_html({.profile = profile, .event = event, .filters = describe_filters(options.filter)}, opening_for(options),
             options.sources, notice, out);
}

void write_waiting_page(std::string_view notice, std::ostream& out) {
  page::write_page({.title = "Waiting", .notice = printable(notice)}, {}, out);
}

}  // namespace stacktap::report

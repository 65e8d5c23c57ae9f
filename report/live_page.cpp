#include "report/live_page.h"

#include "report/analysis/filters/filters.h"
#include "report/analysis/findings/findings.h"
#include "report/analysis/spans/span_summary.h"
#include "report/page/flame_graphs.h"
#include "report/report.h"
#include "report/text/printable.h"

namespace stacktap::report {
namespace {

page::Opening opening_for(const ReportOptions& options) { return {options.tree, options.filter.mine.has_value()}; }

}  // namespace

void write_page(const Request& request, const ReportOptions& options, std::ostream& out) {
  write_html(request, opening_for(options), options.sources, std::nullopt, out);
}

void write_live_page(Profile profile, const ReportOptions& options, std::string_view notice, std::ostream& out) {
  ReportOptions as_page = options;
  as_page.output = "html";
  std::vector<SpanSummary> spans;
  const Index event = narrow(profile, as_page, &spans);
  Request request{.profile = profile, .event = event, .filters = describe_filters(options.filter)};
  if (!spans.empty()) request.spans = &spans;
  request.findings = find_findings(profile, event, request.filters.empty() && options.filter.states.empty());
  write_html(request, opening_for(options), options.sources, notice, out);
}

void write_waiting_page(std::string_view notice, std::ostream& out) {
  page::write_page({.title = "Waiting", .notice = printable(notice)}, {}, out);
}

}  // namespace stacktap::report

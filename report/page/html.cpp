// `html`: the interactive page, in one file.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <sstream>

#include "report/analysis/breakdown.h"
#include "report/analysis/findings/findings.h"
#include "report/analysis/time/time_range.h"
#include "report/model/imported.h"
#include "report/model/labels.h"
#include "report/model/string_table.h"
#include "report/page/flame_graphs.h"
#include "report/page/growth_chart.h"
#include "report/page/hot_source.h"
#include "report/page/markup.h"
#include "report/page/site_tree.h"
#include "report/page/span_panel.h"
#include "report/page/timeline.h"
#include "report/text/printable.h"
#include "report/views/phrases.h"
#include "report/views/views.h"

namespace stacktap::report {

namespace {

page::Event describe_event(const Request& request) {
  const Run& run = request.profile.run;
  const Health health = assess(request.profile, request.event);
  page::Event event{.name = printable(run.events[request.event].name),
                    .unit = printable(run.events[request.event].unit),
                    .summary = measured_line(request, health),
                    .health = health_line(request, health),
                    .remarks = hints(request.profile, request.event, health),
                    .label_subject = break_down(run, request.event).subject,
                    .exact = health.exact,
                    .counted = counts_samples(run.events[request.event]),
                    .growth = page::chart_growth(request)};
  for (const Finding& finding : request.findings) event.findings.push_back(finding.text);
  for (const std::string& note : run.notes) event.remarks.push_back(printable(note));
  return event;
}

std::string describe_thread(const Run& run, Index index) {
  if (index == kNone) return "unknown thread";
  return printable(fmt::format("{} tid={}", run.threads[index].name, run.threads[index].tid));
}

std::string describe_process(const Run& run, Index thread) {
  const Index index = thread == kNone ? kNone : run.threads[thread].process;
  if (index == kNone) return "unknown process";
  return printable(fmt::format("{} pid={}", run.processes[index].name, run.processes[index].pid));
}

std::string describe_group(const Run& run, Index labels, const std::string& key) {
  const std::string_view value = label_of(run, labels, key);
  return printable(value.empty() ? fmt::format("no {}", key) : fmt::format("{}={}", key, value));
}

/// A row for each total. `data` gets the threads, labels and groups that they name.
std::vector<page::Row> rows_of_totals(const Run& run, const std::string& group_key,
                                      const std::vector<Index>& node_of_total, page::PageData& data) {
  const std::vector<Index> scaled_by = totals_scaled_by(run);
  StringTable threads;
  StringTable processes;
  StringTable labels;
  StringTable groups;
  std::map<std::pair<Index, Index>, page::Row> known;  // By the total's thread and labels.
  std::vector<page::Row> rows;
  for (const Total& total : run.totals) {
    const auto [entry, is_new] = known.try_emplace({total.thread, total.labels});
    page::Row& row = entry->second;
    if (is_new) {
      row.thread = threads.add(describe_thread(run, total.thread));
      row.process = processes.add(describe_process(run, total.thread));
      row.label = labels.add(printable(describe_labels(run, total.labels)));
      if (!group_key.empty()) row.group = groups.add(describe_group(run, total.labels, group_key));
    }
    row.node = node_of_total[rows.size()];
    row.scaled_by = scaled_by[rows.size()];
    row.event = total.event;
    row.cost = {total.samples, total.weight};
    rows.push_back(row);
  }
  data.threads = threads.strings();
  data.processes = processes.strings();
  data.labels = labels.strings();
  data.groups = groups.strings();
  return rows;
}

/// Sorts `rows` into `merged`, adding up those that differ only in cost. Returns where each went. Rows whose counts a
/// range scales stay apart, so that the page rounds them as `--from` does.
std::vector<Index> merge_rows(const std::vector<page::Row>& rows, std::vector<page::Row>& merged) {
  std::vector<Index> apart(rows.size(), kNone);
  for (Index row = 0; row < rows.size(); ++row) {
    const Index other = rows[row].scaled_by;
    if (other != kNone) apart[row] = row, apart[other] = other;
  }
  const auto key = [&](Index index) {
    const page::Row& row = rows[index];
    return std::tie(row.node, row.event, row.thread, row.process, row.label, row.group, row.bin, apart[index]);
  };
  std::vector<Index> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, key);
  std::vector<Index> position(rows.size());
  Index previous = kNone;
  for (const Index row : order) {
    if (previous == kNone || key(previous) != key(row)) {
      merged.push_back(rows[row]);
    } else {
      merged.back().cost += rows[row].cost;
    }
    position[previous = row] = static_cast<Index>(merged.size() - 1);
  }
  for (page::Row& row : merged) row.scaled_by = row.scaled_by == kNone ? kNone : position[row.scaled_by];
  return position;
}

void mark_timed_events(const Run& run, std::span<const Index> row_of_total, page::PageData& data) {
  std::vector<bool> has_times(data.rows.size());
  for (const TimedSample& sample : run.timeline) has_times[row_of_total[sample.total]] = true;
  for (Index index = 0; index < data.rows.size(); ++index) {
    const page::Row& row = data.rows[index];
    if (has_times[row.scaled_by == kNone ? index : row.scaled_by]) data.events[row.event].timed = true;
  }
}

std::string plain_overview(const Request& request, const TreeOptions& options) {
  std::ostringstream text;
  write_overview(
      {.profile = request.profile, .event = request.event, .findings = request.findings, .spans = request.spans},
      {.threads = options.threads, .modules = options.modules}, {}, text);
  return text.str();
}

}  // namespace

void write_html(const Request& request, const page::Opening& opening, const SourceOptions& sources,
                std::optional<std::string_view> notice, std::ostream& out) {
  const TreeOptions& options = opening.tree;
  const page::SpanPanel span =
      request.spans != nullptr ? page::describe_span(request.profile.run, *request.spans) : page::SpanPanel();
  auto split = span.counts.empty() ? std::nullopt : std::optional(request.profile);
  const std::vector<Index> bins = split ? page::split_totals_by_bin(split->run, span) : std::vector<Index>();
  const Profile& profile = split ? *split : request.profile;
  auto [tree, node_of_total] = page::build_site_tree(profile, options);
  page::PageData data{.title = page::title_of(profile.run),
                      .plain_text = plain_overview(request, options),
                      .tree = std::move(tree),
                      .event = request.event,
                      .span = span};
  for (Index event = 0; event < profile.run.events.size(); ++event) {
    Request each{.profile = request.profile, .event = event, .filters = request.filters};
    each.findings = event == request.event ? request.findings : find_findings(profile, event, request.filters.empty());
    data.events.push_back(describe_event(each));
  }
  std::vector<page::Row> rows = rows_of_totals(profile.run, options.group, node_of_total, data);
  for (std::size_t total = 0; total < bins.size(); ++total) rows[total].bin = bins[total];
  const auto row_of_total = merge_rows(rows, data.rows);
  if (notice) data.notice = printable(*notice);
  data.timeline =
      page::build_timeline(profile.run, data.rows, row_of_total, notice ? page::TimeBase::clock : page::TimeBase::run);
  mark_timed_events(profile.run, row_of_total, data);
  data.files = page::read_hot_source(profile, data, sources);
  page::write_page(data, opening, out);
}

}  // namespace stacktap::report

// `json`: one object, for scripts.
#include <nlohmann/json.hpp>
#include <ostream>

#include "report/analysis/breakdown.h"
#include "report/analysis/call_tree.h"
#include "report/analysis/health.h"
#include "report/analysis/own/own_costs.h"
#include "report/analysis/spans/span_summary.h"
#include "report/formats/formats.h"
#include "report/formats/json_causes.h"
#include "report/model/imported.h"
#include "report/model/labels.h"

namespace stacktap::report {
namespace {

using Json = nlohmann::ordered_json;

Json amount(const Event& event, std::uint64_t weight) {
  return has_fractions(event) ? Json(outward_amount(event, weight)) : Json(weight);
}

Json functions(const Request& request, const CallTree& tree, Index group) {
  const Profile& profile = request.profile;
  const Event& event = profile.run.events[request.event];
  Json list = Json::array();
  for (const auto& [index, self, total] : tree.functions(group)) {
    const Frame& frame = tree.frames[index];
    Json row = {{"name", frame.shown_name},           {"module", frame.module},
                {"self", amount(event, self.weight)}, {"total", amount(event, total.weight)},
                {"self_samples", self.samples},       {"total_samples", total.samples}};
    if (frame.name != frame.shown_name) row["full_name"] = frame.name;
    if (frame.function != kNone && !profile.functions[frame.function].language.empty()) {
      row["language"] = profile.functions[frame.function].language;
    }
    if (frame.inlined) row["inlined"] = true;
    if (frame.line.file != kNone) {
      row["file"] = profile.files[frame.line.file];
      row["line"] = frame.line.number;
    }
    list.push_back(std::move(row));
  }
  return list;
}

Json own(const Request& request, const TreeOptions& options) {
  const Profile& profile = request.profile;
  const FunctionNames names(profile, options);
  Json list = Json::array();
  for (const OwnCost& cost : own_costs(profile, request.event, names, Unnamed::apart)) {
    if (cost.function == kNone) continue;
    Json row = {{"name", names.shown(cost.function)},
                {"total", amount(profile.run.events[request.event], cost.cost.weight)},
                {"samples", cost.cost.samples},
                {"module", module_name(profile, profile.functions[cost.function].module)},
                {"mostly_in", cost.mostly_in}};
    if (cost.hottest_line.file != kNone) {
      row["file"] = profile.files[cost.hottest_line.file];
      row["line"] = cost.hottest_line.number;
    }
    list.push_back(std::move(row));
  }
  return list;
}

Json findings(const Request& request) {
  Json list = Json::array();
  for (const auto& [kind, text] : request.findings) list.push_back({{"kind", kind}, {"text", text}});
  return list;
}

Json span_entry(const SpanSummary& span) {
  constexpr std::array kMethods{"samples", "breakpoints", "api"};
  constexpr std::size_t kMostBins = 64;
  Json entry = {{"name", span.name}, {"count", span.count()}};
  for (const auto& [key, percent] : kPercentiles) entry[key] = span.latencies.percentile(percent);
  entry.update({{"method", kMethods.at(static_cast<std::size_t>(span.method))},
                {"estimated", span.is_estimate()},
                {"resolution", span.resolution},
                {"watched", span.watched},
                {"untimed", span.untimed},
                {"histogram", Json::array()},
                {"slow_threshold", span.threshold},
                {"slow_count", span.slow_calls},
                {"causes", Json::array()},
                {"notes", span.remarks}});
  for (const auto& [from, to, count] : span.latencies.histogram(kMostBins))
    entry["histogram"].push_back({{"from", from}, {"to", to}, {"count", count}});
  for (const auto& [state, function, text, calls, extra] : span.causes) {
    entry["causes"].push_back(
        {{"state", state}, {"function", function}, {"text", text}, {"calls", calls}, {"per_call", extra / calls}});
  }
  return entry;
}

Json groups(const Request& request, const CallTree& tree) {
  Json list = Json::array();
  for (const Index group : tree.groups) {
    list.push_back({{"name", tree.group_title(group)},
                    {"samples", tree.nodes[group].total.samples},
                    {"total", amount(request.profile.run.events[request.event], tree.nodes[group].total.weight)},
                    {"functions", functions(request, tree, group)}});
  }
  return list;
}

Json losses(const Event& event) {
  Json list = Json::array();
  for (const Loss& loss : event.losses) {
    list.push_back({{"reason", loss.reason}, {"samples", loss.samples}, {"advice", loss.advice}});
  }
  return list;
}

void add_breakdown(const Run& run, Index event, Json& report) {
  const auto [subject, rows] = break_down(run, event);
  for (const auto& [labels, text, cost] : rows) {
    Json row;
    for (const auto& [key, value] : run.labels[labels]) row[key] = value;
    row["samples"] = cost.samples;
    row["total"] = amount(run.events[event], cost.weight);
    report[subject].push_back(std::move(row));
  }
}

void add_processes_and_threads(const Run& run, Index event, Json& report) {
  std::vector<Cost> thread_costs(run.threads.size());
  for (const Total& total : run.totals) {
    if (total.event == event && total.thread != kNone) thread_costs[total.thread] += {total.samples, total.weight};
  }
  std::vector<Cost> process_costs(run.processes.size());
  Json threads = Json::array();
  for (Index index = 0; index < run.threads.size(); ++index) {
    const Thread& thread = run.threads[index];
    if (thread.process != kNone) process_costs[thread.process] += thread_costs[index];
    threads.push_back({{"tid", thread.tid},
                       {"pid", thread.process == kNone ? Json() : Json(run.processes[thread.process].pid)},
                       {"name", thread.name},
                       {"samples", thread_costs[index].samples},
                       {"total", amount(run.events[event], thread_costs[index].weight)}});
  }
  Json processes = Json::array();
  for (Index index = 0; index < run.processes.size(); ++index) {
    processes.push_back({{"pid", run.processes[index].pid},
                         {"name", run.processes[index].name},
                         {"samples", process_costs[index].samples},
                         {"total", amount(run.events[event], process_costs[index].weight)}});
  }
  report["processes"] = std::move(processes);
  report["threads"] = std::move(threads);
}

}  // namespace

void write_json(const Request& request, const TreeOptions& options, std::ostream& out) {
  const Run& run = request.profile.run;
  const Event& event = run.events[request.event];
  const Health health = assess(request.profile, request.event);
  const CallTree tree = build_call_tree(request.profile, request.event, options);
  Json report = {{"command", run.command},
                 {"start_time", run.start_time},
                 {"duration", run.duration},
                 {"event", base_name(event)},
                 {"unit", outward_unit(event)},
                 {"interval", event.interval},
                 {"source", event.source},
                 {"samples", health.total.samples},
                 {"total", amount(event, health.total.weight)},
                 {"unsampled", amount(event, health.total.weight - health.sampled_weight)},
                 {"rate", health.rate ? Json(*health.rate) : Json()},
                 {"rooted_share", health.rooted_share},
                 {"named_share", health.named_share},
                 {"lost", health.lost},
                 {"losses", losses(event)},
                 {"hints", hints(request.profile, request.event, health)},
                 {"notes", run.notes},
                 {"findings", findings(request)},
                 {"own", own(request, options)}};
  constexpr std::array kMethods{"", "agent", "outside", "mixed"};
  if (run.method != Method::unknown) report["method"] = kMethods.at(static_cast<std::size_t>(run.method));
  if (base_name(event) != event.name) report["measure"] = event.name.substr(base_name(event).size() + 1);
  if (request.spans != nullptr) {
    for (const SpanSummary& span : *request.spans) report["spans"].push_back(span_entry(span));
  }
  add_breakdown(run, request.event, report);
  add_lock_holders(request, options, report);
  add_growth(request, options, report);
  add_processes_and_threads(run, request.event, report);
  report["functions"] = functions(request, tree, kNone);

  if (options.threads || options.processes || !options.group.empty()) report["groups"] = groups(request, tree);

  constexpr bool kAsciiOnly = true;  // So that no name can steer the terminal that shows the JSON.
  out << report.dump(2, ' ', kAsciiOnly, Json::error_handler_t::replace) << '\n';
}

}  // namespace stacktap::report

// A comparison as one JSON object.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <ostream>

#include <span>
#include "report/diff/compare.h"
#include "report/diff/diff_outputs.h"
#include "report/model/imported.h"

namespace stacktap::report {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMostStacks = 1000;

Json to_object(const Comparison& comparison, const Change& change) {
  return {{"before", outward_amount(comparison, change.before)},
          {"after", outward_amount(comparison, change.after)},
          {"change", outward_amount(comparison, change.difference())},
          {"noise", outward_amount(comparison, change.noise)},
          {"significant", change.beyond_noise()}};
}

Json to_object(const ComparedRun& run) {
  return {{"file", run.file}, {"command", run.command}, {"duration", run.duration}, {"samples", run.samples}};
}

Json functions(const Comparison& comparison) {
  Json list = Json::array();
  for (const auto& [frame, self, total, changed] : comparison.functions) {
    list.push_back({{"name", comparison.frames[frame].name},
                    {"module", comparison.frames[frame].module},
                    {"changed", changed},
                    {"self", to_object(comparison, self)},
                    {"total", to_object(comparison, total)}});
  }
  return list;
}

Json span_entry(const SpanChange& span) {
  Json entry = {{"name", span.name},
                {"count", {{"before", span.calls_before}, {"after", span.calls_after}}},
                {"estimated", span.is_estimate}};
  for (const auto& [name, change] : span.percentiles) {
    entry[name] = {{"before", change.before},
                   {"after", change.after},
                   {"change", change.difference()},
                   {"noise", change.noise},
                   {"significant", change.beyond_noise()}};
  }
  return entry;
}

Json stacks(const Comparison& comparison, std::span<const Index> leaves) {
  Json list = Json::array();
  for (const Index leaf : leaves) {
    std::vector<std::string_view> names;
    for (Index node = leaf; node != kNone; node = comparison.nodes[node].parent) {
      names.emplace_back(comparison.frames[comparison.nodes[node].frame].name);
    }
    std::ranges::reverse(names);
    list.push_back(to_object(comparison, comparison.nodes[leaf].self));
    list.back()["frames"] = names;
  }
  return list;
}

}  // namespace

void write_diff_json(const Comparison& comparison, const DiffOptions& options, std::ostream& out) {
  const auto leaves = stacks_by_change(comparison);
  const std::size_t listed = std::min(leaves.size(), kMostStacks);
  Json report = {{"event", comparison.event},
                 {"unit", comparison.unit == kMillionths ? "count" : comparison.unit},
                 {"before", to_object(comparison.before)},
                 {"after", to_object(comparison.after)},
                 {"scale", comparison.scale},
                 {"total", to_object(comparison, comparison.total)},
                 {"notes", comparison.notes}};
  if (options.fail_above) report["regressions"] = regressions(comparison, *options.fail_above);
  for (const SpanChange& span : comparison.spans) report["spans"].push_back(span_entry(span));
  report["functions"] = functions(comparison);
  report["stacks"] = stacks(comparison, std::span(leaves).first(listed));
  report["stacks_left_out"] = leaves.size() - listed;

  constexpr bool kAsciiOnly = true;  // So that no name can steer the terminal that shows the JSON.
  out << report.dump(2, ' ', kAsciiOnly, Json::error_handler_t::replace) << '\n';
}

}  // namespace stacktap::report

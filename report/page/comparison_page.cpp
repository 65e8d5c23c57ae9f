#include "report/page/comparison_page.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/analysis/frame_filter.h"
#include "report/diff/diff_outputs.h"
#include "report/diff/span_changes.h"
#include "report/model/string_table.h"
#include "report/page/site_tree.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"

namespace stacktap::report {
namespace {

std::string describe_total(const Comparison& comparison) {
  const Change& total = comparison.total;
  std::string text = fmt::format("{}: {} → {}", printable(comparison.event), format_amount(comparison, total.before),
                                 format_amount(comparison, total.after));
  if (total.before > 0) {
    text += fmt::format(" ({:+.1f}%{})", 100 * total.difference() / total.before,
                        total.beyond_noise() ? "" : ", within noise");
  }
  if (comparison.scale != 1) text += fmt::format(", with the second run scaled by {:.3g}", comparison.scale);
  return text;
}

std::string describe_run(const ComparedRun& run) {
  return format_count(run.samples, "sample") + (run.duration > 0 ? " in " + format_duration(run.duration) : "");
}

page::Event describe_event(const Comparison& comparison) {
  const auto changed =
      static_cast<std::uint64_t>(std::ranges::count(comparison.functions, true, &FunctionChange::changed));
  page::Event event{.name = printable(comparison.event),
                    .unit = printable(comparison.unit),
                    .summary = describe_total(comparison),
                    .health = fmt::format("{} changed beyond noise. Before: {}. After: {}.",
                                          changed == 0 ? "No function" : format_count(changed, "function"),
                                          describe_run(comparison.before), describe_run(comparison.after))};
  for (const SpanChange& span : comparison.spans) {
    std::string& text = event.findings.emplace_back(describe_calls(span));
    for (const auto& [name, change] : span.percentiles) {
      text += fmt::format(" · {} {} → {}{}", name, format_duration(static_cast<std::uint64_t>(change.before)),
                          format_duration(static_cast<std::uint64_t>(change.after)),
                          change.beyond_noise() ? "" : " (within noise)");
    }
  }
  for (const std::string& note : comparison.notes) event.remarks.push_back(printable(note));
  return event;
}

/// A function and a site for each frame that a stack has: those of the comparison's list in its order, and then threads
/// and the like. Returns the site of each frame.
std::vector<Index> add_sites(const Comparison& comparison, page::SiteTree& tree) {
  std::vector<std::string> shown;
  for (const Frame& frame : comparison.frames) shown.push_back(frame.shown_name);
  const std::vector<std::string> terse = terse_names(shown);
  StringTable modules;
  std::vector<Index> site_of(comparison.frames.size(), kNone);
  const auto add = [&](Index index, const std::optional<FunctionChange>& change) {
    const Frame& frame = comparison.frames[index];
    site_of[index] = static_cast<Index>(tree.sites.size());
    tree.sites.push_back({.function = site_of[index]});
    page::Function& function = tree.functions.emplace_back(page::describe_function(frame, terse[index]));
    function.module = modules.add(printable(frame.module));
    function.named = !frame.name.starts_with(frame.module + "+0x");
    function.change = change;
  };
  for (const FunctionChange& function : comparison.functions) add(function.frame, function);
  for (const ChangeNode& node : comparison.nodes) {
    if (site_of[node.frame] == kNone) add(node.frame, std::nullopt);
  }
  tree.modules = modules.strings();
  return site_of;
}

}  // namespace

void write_comparison_page(const Comparison& comparison, std::ostream& out) {
  page::PageData data{.title = printable(comparison.before.file) + " → " + printable(comparison.after.file),
                      .events = {describe_event(comparison)},
                      .threads = {""},
                      .processes = {""},
                      .labels = {""},
                      .rows = {page::Row()},
                      .changes = {{.total = comparison.total}},
                      .reversed = comparison.reversed};
  data.plain_text = fmt::format("{}\n{}\n{}\n", data.title, data.events[0].summary, data.events[0].health);
  const std::vector<Index> site_of = add_sites(comparison, data.tree);
  data.tree.nodes.emplace_back();
  for (const ChangeNode& node : comparison.nodes) {
    data.rows.push_back({.node = static_cast<Index>(data.tree.nodes.size())});
    data.tree.nodes.push_back({site_of[node.frame], node.parent == kNone ? 0 : node.parent + 1});
    data.changes.push_back(node);
  }
  const bool labels_have_modules = std::ranges::any_of(comparison.frames, [](const Frame& frame) {
    return !frame.module.empty() && frame.label.starts_with(printable(frame.module) + '`');
  });
  page::write_page(data, {.tree = {.modules = labels_have_modules}}, out);
}

}  // namespace stacktap::report

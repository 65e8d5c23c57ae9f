#include "report/page/comparison_page.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/page/page_data.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/text/short_name.h"

namespace stacktap::report {
namespace {

std::string describe_total(const Comparison& comparison) {
  const Change& total = comparison.total;
  const auto amount = [&](double value) {
    return format_amount(static_cast<std::uint64_t>(std::round(value)), comparison.unit);
  };
  std::string text = fmt::format("{}: {} → {}", printable(comparison.event), amount(total.before), amount(total.after));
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
  for (const std::string& note : comparison.notes) event.remarks.push_back(printable(note));
  return event;
}

page::Function describe_function(const Frame& frame) {
  // Under `--lines` the frames of one function differ in the end of their labels, as in ` parse.c:12`.
  std::string_view label = frame.label;
  if (frame.inlined) label.remove_suffix(std::string_view(kInlinedMark).size());
  const std::string brief = printable(frame.shown_name);
  const std::string place(frame.line.file == kNone ? "" : label.substr(label.find(brief) + brief.size()));
  return {.name = printable(frame.name) + place,
          .brief = brief + place,
          .module = printable(frame.module),
          .named = !frame.name.starts_with(frame.module + "+0x")};
}

/// A site for each frame. The functions are in the comparison's order, and then come threads and the like.
void add_sites(const Comparison& comparison, page::SiteTree& tree) {
  std::vector<Index> function_of(comparison.frames.size(), kNone);
  const auto add = [&](Index frame) {
    function_of[frame] = static_cast<Index>(tree.functions.size());
    tree.functions.push_back(describe_function(comparison.frames[frame]));
  };
  for (const FunctionChange& function : comparison.functions) {
    add(function.frame);
    tree.functions.back().change = function;
  }
  for (Index index = 0; index < comparison.frames.size(); ++index) {
    const Frame& frame = comparison.frames[index];
    const Index listed = function_of[index] == kNone && frame.called != kNone ? frame.called : index;
    if (function_of[listed] == kNone) add(listed);
    tree.sites.push_back({.function = function_of[listed], .inlined = frame.inlined});
  }
}

}  // namespace

void write_comparison_page(const Comparison& comparison, std::ostream& out) {
  page::PageData data{.title = printable(comparison.before.file) + " → " + printable(comparison.after.file),
                      .events = {describe_event(comparison)},
                      .threads = {page::Thread()},
                      .labels = {""},
                      .rows = {page::Row()},
                      .changes = {{.total = comparison.total}}};
  data.plain_text = fmt::format("{}\n{}\n{}\n", data.title, data.events[0].summary, data.events[0].health);
  add_sites(comparison, data.tree);
  data.tree.nodes.emplace_back();
  for (const ChangeNode& node : comparison.nodes) {
    data.rows.push_back({.node = static_cast<Index>(data.tree.nodes.size())});
    data.tree.nodes.push_back({node.frame, node.parent == kNone ? 0 : node.parent + 1});
    data.changes.push_back(node);
  }
  const bool labels_have_modules = std::ranges::any_of(comparison.frames, [](const Frame& frame) {
    return !frame.module.empty() && frame.label.starts_with(printable(frame.module) + '`');
  });
  page::write_page(data, {.modules = labels_have_modules}, out);
}

}  // namespace stacktap::report

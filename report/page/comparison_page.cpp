#include "report/page/comparison_page.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/page/page_data.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"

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

/// A function and a site for each frame, in the order of the comparison's functions. Returns the site of each frame.
std::vector<Index> add_frames(const Comparison& comparison, page::SiteTree& tree) {
  std::vector<Index> site_of_frame(comparison.frames.size(), kNone);
  const auto add = [&](Index index, std::optional<FunctionChange> change) {
    const Frame& frame = comparison.frames[index];
    site_of_frame[index] = static_cast<Index>(tree.sites.size());
    tree.sites.push_back({.function = site_of_frame[index]});
    tree.functions.push_back({.name = printable(frame.name),
                              .module = printable(frame.module),
                              .named = !frame.name.starts_with(frame.module + "+0x"),
                              .change = change});
  };
  for (const FunctionChange& function : comparison.functions) add(function.frame, function);
  for (const ChangeNode& node : comparison.nodes) {
    if (site_of_frame[node.frame] == kNone) add(node.frame, std::nullopt);
  }
  return site_of_frame;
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
  const auto site_of_frame = add_frames(comparison, data.tree);
  data.tree.nodes.emplace_back();
  for (const ChangeNode& node : comparison.nodes) {
    data.rows.push_back({.node = static_cast<Index>(data.tree.nodes.size())});
    data.tree.nodes.push_back({site_of_frame[node.frame], node.parent == kNone ? 0 : node.parent + 1});
    data.changes.push_back(node);
  }
  const bool labels_have_modules = std::ranges::any_of(comparison.frames, [](const Frame& frame) {
    return !frame.module.empty() && frame.label.starts_with(printable(frame.module) + '`');
  });
  page::write_page(data, {.modules = labels_have_modules}, out);
}

}  // namespace stacktap::report

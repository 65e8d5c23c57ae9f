// `overview`, the default: the answer on one screen.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <span>

#include "report/analysis/breakdown.h"
#include "report/analysis/findings/findings.h"
#include "report/analysis/own/own_costs.h"
#include "report/analysis/packaged.h"
#include "report/model/imported.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/views/memory_chart.h"
#include "report/views/overview/load_chart.h"
#include "report/views/overview/tables.h"
#include "report/views/phrases.h"
#include "report/views/spans/span_lines.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace overview {
namespace {

constexpr std::size_t kMaxLines = 38;  // The commands add a line or two of their own, and 40 is the promise.
constexpr std::size_t kMaxFindingLines = 9;
constexpr std::size_t kMaxRemarkLines = 10;
constexpr std::size_t kLeastTableLines = 17;
constexpr std::uint64_t kFewestSamplesBesideWaits = 20;
constexpr std::size_t kLeastWidth = 40;  // A narrower terminal gets this layout, clipped.

void append(Lines& lines, const Lines& more) { lines.insert(lines.end(), more.begin(), more.end()); }

/// The first of `paragraphs` that fit `room` lines, and a line that counts the others.
Lines as_many_as_fit(const std::vector<Lines>& paragraphs, std::size_t room) {
  Lines lines;
  for (std::size_t index = 0; index < paragraphs.size(); ++index) {
    const std::size_t line_to_say_more = index + 1 < paragraphs.size() ? 1 : 0;
    if (lines.size() + paragraphs[index].size() + line_to_say_more > room) {
      lines.push_back(fmt::format("({} more: see -o summary)", paragraphs.size() - index));
      break;
    }
    append(lines, paragraphs[index]);
  }
  return lines;
}

Lines opening(const Material& material) {
  const Request& request = material.request;
  const std::string& command = request.profile.run.command;
  Lines lines;
  if (!command.empty()) lines.push_back(clip_end("Profile of " + printable(command), material.width));
  append(lines, wrap("", measured_line(request, material.health), material.width));
  lines.emplace_back();
  if (request.spans != nullptr) append(lines, span_overview(*request.spans, material.width));
  std::vector<Lines> findings;
  for (const Finding& finding : request.findings) findings.push_back(wrap("* ", finding.text, material.width));
  append(lines, as_many_as_fit(findings, request.spans != nullptr ? kMaxFindingLines / 2 : kMaxFindingLines));
  if (!findings.empty()) lines.emplace_back();
  return lines;
}

/// What to do about the hottest own function; empty if there is none.
std::string next_step(const Material& material) {
  const Profile& profile = material.request.profile;
  if (const auto* spans = material.request.spans; spans != nullptr && spans->front().slow_calls != 0)
    return "-o spans lists the slowest calls; --slower-than p99 narrows any view.";
  const FunctionNames names(profile, {.full_names = true});
  for (const OwnCost& own : own_costs(profile, material.request.event, names, Unnamed::with_caller)) {
    if (own.function == kNone) continue;
    if (own.hottest_line.file != kNone) return "-o source --mine shows your lines; -f out.html draws a flame graph.";
    const Index module = profile.functions[own.function].module;
    const bool can_rebuild = module != kNone && profile.modules[module].kind == ModuleKind::elf &&
                             !is_packaged(profile.modules[module].path) &&
                             !is_imported(profile.run.events[material.request.event]);
    return can_rebuild ? "build with debug data (-g) to see lines, and inlined functions."
                       : "-o tree --mine shows the callers; -f out.html draws a flame graph.";
  }
  return "";
}

/// With at most `room` lines, if that leaves one for remarks.
Lines ending(const Material& material, const TimeOptions& time, std::size_t room, bool is_waiting) {
  const Request& request = material.request;
  Lines lines;
  if (const std::string chart = load_chart(request, page_width(request)); !chart.empty()) {
    lines.push_back(chart);
    append(lines, spike_lines(request, time, material.width));
  }
  append(lines, wrap("", health_line(request, material.health), material.width));
  const std::string step = is_waiting ? "" : next_step(material);
  const Lines next = step.empty() ? Lines() : wrap("Next: ", step, material.width);

  std::vector<Lines> remarks;
  for (const auto& note : request.profile.run.notes) remarks.push_back(wrap("Note: ", printable(note), material.width));
  for (const auto& hint : hints(request.profile, request.event, material.health)) {
    if (!is_waiting) remarks.push_back(wrap("Hint: ", hint, material.width));
  }
  if (const auto note = other_events_note(request); !note.empty())
    remarks.push_back(wrap("Note: ", note, material.width));
  append(lines, as_many_as_fit(remarks, std::min(kMaxRemarkLines, room - std::min(room, lines.size() + next.size()))));
  append(lines, next);
  return lines;
}

Lines group_table(const Material& material, std::size_t rows) {
  const CallTree& tree = material.tree;
  const std::size_t shown = std::min(tree.groups.size(), rows);
  if (shown == 0) return {};
  const char* kind = material.options.threads ? "threads" : material.options.processes ? "processes" : "groups";
  Lines lines{fmt::format("Hottest {} ({} of {})", kind, shown, tree.groups.size())};
  for (const Index group : std::span(tree.groups).first(shown))
    lines.push_back(fmt::format("{:>6}  {}", material.percent(tree.nodes[group].total), tree.group_title(group)));
  return lines;
}

/// A finding tells of the kernel's calls, where they matter.
Lines breakdown_table(const Material& material, std::size_t rows) {
  const auto [kind, all] = break_down(material.request.profile.run, material.request.event);
  const std::size_t shown = std::min(all.size(), rows);
  if (shown == 0 || kind == kKernelCalls) return {};
  Lines lines{shown < all.size() ? fmt::format("Top {} ({} of {}; see -o breakdown)", kind, shown, all.size())
                                 : "Top " + kind};
  for (const auto& row : std::span(all).first(shown))
    lines.push_back(fmt::format("{:>6}  {}", material.percent(row.cost), printable(row.text)));
  return lines;
}

/// The tables share the lines that the rest leaves.
Lines page_of(Material material, const TimeOptions& time) {
  const Request& request = material.request;
  // Then the few CPU samples are beside the point, and so are the hints about them.
  const bool is_waiting = std::ranges::count(request.findings, kHardlyRan, &Finding::kind) > 0 &&
                          request.profile.run.events[request.event].name == "cpu";
  Lines page = opening(material);
  const std::size_t for_tables = request.spans != nullptr ? 0 : kLeastTableLines;
  const Lines last = ending(material, time, kMaxLines - std::min(kMaxLines, page.size() + for_tables), is_waiting);
  // A table has `headings` lines and a blank one, and up to `most` rows in one of `parts` of what is left.
  const auto add = [&](Lines (*table)(const Material&, std::size_t), std::size_t headings, std::size_t most,
                       std::size_t parts) {
    const std::size_t room = kMaxLines - std::min(kMaxLines, page.size() + last.size() + headings + 1);
    const Lines lines = table(material, std::min({most, room, std::max<std::size_t>(room / parts, 2)}));
    append(page, lines);
    if (!lines.empty()) page.emplace_back();
  };
  if (is_waiting) add(wait_table, 2, 8, 2);
  add(holder_table, 2, 5, 4);
  add(growth_table, 4, 6, 4);
  if (material.health.total.samples >= (is_waiting ? kFewestSamplesBesideWaits : 1)) {
    add(own_table, 2, 8, 3);
    add(group_table, 1, 4, 5);
    add(breakdown_table, 1, 5, 4);
    add(function_table, 2, 10, 3);
    material.tree.tell_modules_apart();
    add(path_table, 1, kMaxLines, 1);
  }
  append(page, last);
  return page;
}

}  // namespace
}  // namespace overview

void write_overview(const Request& request, const TreeOptions& options, const TimeOptions& time, std::ostream& out) {
  TreeOptions upright = options;
  upright.reverse = false;
  overview::Material material{request, options, assess(request.profile, request.event),
                              build_call_tree(request.profile, request.event, upright, {.fold_recursion = true}),
                              std::max(page_width(request), overview::kLeastWidth)};
  for (const std::string& line : overview::page_of(std::move(material), time)) {
    // A chart has been fitted by its characters, which are longer than a byte.
    const bool is_chart =
        line.starts_with(kLoadChartLead) || line.starts_with(kLiveChartLead) || line.starts_with(kResidentChartLead);
    out << (is_chart ? line : clip_end(line, page_width(request))) << '\n';
  }
}

}  // namespace stacktap::report

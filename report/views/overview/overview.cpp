// `overview`, the default: the answer on one screen.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include <span>
#include "report/analysis/breakdown.h"
#include "report/analysis/call_tree.h"
#include "report/model/imported.h"
#include "report/model/labels.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/text/short_name.h"
#include "report/views/overview/hottest_paths.h"
#include "report/views/overview/load_chart.h"
#include "report/views/phrases.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

using Lines = std::vector<std::string>;

constexpr std::size_t kMaxLines = 38;  // The commands add a line or two of their own, and 40 is the promise.
constexpr std::size_t kMaxRemarkLines = 12;
constexpr std::size_t kMaxFunctions = 12;
constexpr std::size_t kMaxGroups = 4;
constexpr std::size_t kMaxBreakdownRows = 5;
constexpr std::size_t kMaxPaths = 5;
constexpr std::size_t kLeastWidth = 40;  // A narrower terminal gets this layout, clipped.

void append(Lines& lines, const Lines& more) { lines.insert(lines.end(), more.begin(), more.end()); }

class Overview {
 public:
  Overview(const Request& request, const TreeOptions& options, const TimeOptions& time)
      : request_(request),
        options_(options),
        time_(time),
        run_(request.profile.run),
        event_(run_.events[request.event]),
        width_(std::max(page_width(request), kLeastWidth)),
        health_(assess(request.profile, request.event)),
        tree_(build_call_tree(request.profile, request.event, options, {.fold_recursion = true})) {}

  /// The tables share the lines that the rest leaves.
  [[nodiscard]] Lines lines() const {
    Lines page = heading();
    if (const std::string chart = load_chart(request_, page_width(request_)); !chart.empty()) {
      page.push_back(chart);
      append(page, spike_lines(request_, time_, width_));
    }
    page.emplace_back();
    Lines ending = wrap("", health_.total.samples == 0 ? no_samples_message(request_) : health_line(), width_);
    append(ending, remarks());
    if (health_.total.samples > 0) {
      const auto room = [&] { return kMaxLines - std::min(kMaxLines, page.size() + ending.size()); };
      append(page, groups());
      append(page, breakdown());
      append(page, functions(room() / 2));
      append(page, paths(room()));
    }
    append(page, ending);
    return page;
  }

 private:
  [[nodiscard]] std::string percent(const Cost& cost) const {
    return format_share(share(cost.weight, health_.total.weight));
  }

  [[nodiscard]] Lines heading() const {
    std::string measured =
        fmt::format("{}{} {}", format_weight(request_, health_.total.weight), event_.name == "samples" ? "" : " of",
                    clip_end(printable(event_.name), kLeastWidth));
    if (run_.duration > 0) measured += " in " + format_duration(run_.duration);
    if (event_.name == "cpu" && measures_time(event_) && run_.duration > 0) {
      measured += fmt::format(" ({:.2f} cores)", share(health_.total.weight, run_.duration));
    }
    for (Index index = 0; index < run_.events.size(); ++index) {
      if (event_.name != "alloc" || run_.events[index].name != kAllocatedObjects) continue;
      measured += fmt::format(" (about {})", format_count(assess(request_.profile, index).total.weight, "block"));
    }
    Lines lines;
    if (!run_.command.empty()) lines.push_back(clip_end("Profile of " + printable(run_.command), width_));
    if (const std::string tasks = describe_tasks(run_); !tasks.empty()) measured += ", " + tasks;
    append(lines, wrap("", measured, width_));
    return lines;
  }

  [[nodiscard]] std::string health_line() const {
    const std::string samples =
        format_count(health_.total.samples, "sample") + (health_.rate ? " at " + format_rate(*health_.rate) : "");
    if (is_imported(event_)) {
      return fmt::format("Health: {}{} named; {}", counts_samples(event_) ? samples + ", " : "",
                         format_share(health_.named_share), printable(event_.source));
    }
    return fmt::format("Health: {}, {} rooted, {} named, {} lost", samples, format_share(health_.rooted_share),
                       format_share(health_.named_share), format_count(health_.lost));
  }

  [[nodiscard]] Lines remarks() const {
    std::vector<Lines> all;
    for (const auto& hint : hints(request_.profile, request_.event, health_))
      all.push_back(wrap("Hint: ", hint, width_));
    for (const auto& note : run_.notes) all.push_back(wrap("Note: ", printable(note), width_));
    if (const auto note = other_events_note(request_); !note.empty()) all.push_back(wrap("Note: ", note, width_));

    Lines lines;
    for (std::size_t index = 0; index < all.size(); ++index) {
      const std::size_t line_to_say_more = index + 1 < all.size() ? 1 : 0;
      if (lines.size() + all[index].size() + line_to_say_more > kMaxRemarkLines) {
        lines.push_back(fmt::format("({} more: see -o summary)", all.size() - index));
        break;
      }
      append(lines, all[index]);
    }
    return lines;
  }

  [[nodiscard]] Lines groups() const {
    if (tree_.groups.empty()) return {};
    const std::size_t shown = std::min(tree_.groups.size(), kMaxGroups);
    Lines lines{
        fmt::format("Hottest {} ({} of {})", options_.threads ? "threads" : "processes", shown, tree_.groups.size())};
    for (const Index group : std::span(tree_.groups).first(shown)) {
      lines.push_back(fmt::format("{:>6}  {}", percent(tree_.nodes[group].total), tree_.group_title(group)));
    }
    lines.emplace_back();
    return lines;
  }

  [[nodiscard]] Lines breakdown() const {
    const auto [subject, rows] = break_down(run_, request_.event);
    if (rows.empty()) return {};
    const std::size_t shown = std::min(rows.size(), tree_.groups.empty() ? kMaxBreakdownRows : 2);
    Lines lines{shown < rows.size() ? fmt::format("Top {} ({} of {}; see -o breakdown)", subject, shown, rows.size())
                                    : "Top " + subject};
    for (const auto& row : std::span(rows).first(shown))
      lines.push_back(fmt::format("{:>6}  {}", percent(row.cost), printable(row.text)));
    lines.emplace_back();
    return lines;
  }

  /// At most `room` lines, the blank one after them included.
  [[nodiscard]] Lines functions(std::size_t room) const {
    constexpr std::size_t kOtherLines = 3;
    constexpr std::size_t kFigureColumns = 21;
    auto costs = tree_.functions();
    std::erase_if(costs, [](const FunctionCost& cost) { return cost.self.empty(); });
    const std::size_t count = costs.size();
    costs.resize(std::min({count, kMaxFunctions, std::max(room, kOtherLines + 1) - kOtherLines}));

    std::size_t name_width = std::string_view("function").size();
    std::size_t module_width = std::string_view("module").size();
    for (const FunctionCost& cost : costs) {
      name_width = std::max(name_width, tree_.frames[cost.frame].label.size());
      module_width = std::max(module_width, printable(tree_.frames[cost.frame].module).size());
    }
    const std::size_t text_width = width_ - kFigureColumns - 2;
    module_width = std::min(module_width, std::max(text_width / 3, text_width - std::min(text_width, name_width)));
    name_width = std::min(name_width, text_width - module_width);

    Lines lines{count > costs.size() ? fmt::format("Hottest functions ({} of {})", costs.size(), format_count(count))
                                     : "Hottest functions"};
    const auto row = [&](std::string_view self, std::string_view error, std::string_view total, std::string_view name,
                         std::string_view module) {
      std::string line = fmt::format("{:>6} {:>4}  {:>6}  {:<{}}  {}", self, error, total, short_name(name, name_width),
                                     name_width, clip_end(module, module_width));
      line.erase(line.find_last_not_of(' ') + 1);
      lines.push_back(std::move(line));
    };
    row("self", "±", "total", "function", "module");
    for (const auto& [frame, self, total] : costs) {
      row(percent(self), format_error(health_, self), percent(total), tree_.frames[frame].label,
          printable(tree_.frames[frame].module));
    }
    lines.emplace_back();
    return lines;
  }

  /// At most `room` lines, the blank one after them included.
  [[nodiscard]] Lines paths(std::size_t room) const {
    const std::size_t indent = std::string_view("100.0%  ").size();
    Lines lines{"Hottest paths (callee <- caller)"};
    for (const auto& [cost, text] : hottest_paths(tree_, kMaxPaths, width_ - indent)) {
      if (lines.size() + text.size() >= room) break;
      lines.push_back(fmt::format("{:>6}  {}", percent(cost), text.front()));
      for (const std::string& line : std::span(text).subspan(1)) lines.push_back(std::string(indent, ' ') + line);
    }
    if (lines.size() == 1) return {};
    lines.emplace_back();
    return lines;
  }

  const Request& request_;
  const TreeOptions& options_;
  const TimeOptions& time_;
  const Run& run_;
  const Event& event_;
  std::size_t width_;
  Health health_;
  CallTree tree_;
};

}  // namespace

void write_overview(const Request& request, const TreeOptions& options, const TimeOptions& time, std::ostream& out) {
  for (const std::string& line : Overview(request, options, time).lines()) {
    // The chart has been fitted by its characters, which are longer than a byte.
    out << (line.starts_with(kLoadChartLead) ? line : clip_end(line, page_width(request))) << '\n';
  }
}

}  // namespace stacktap::report

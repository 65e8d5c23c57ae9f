// A comparison as text.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include <span>
#include "report/diff/diff_outputs.h"
#include "report/diff/span_changes.h"
#include "report/model/imported.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/text/short_name.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kOverviewFunctions = 12;
constexpr std::size_t kOverviewStacks = 5;
constexpr std::size_t kOverviewSpans = 3;
constexpr std::size_t kFigureColumns = 51;
constexpr std::size_t kLeastNameWidth = 24;

class DiffText {
 public:
  DiffText(const Comparison& comparison, std::size_t width, std::ostream& out)
      : comparison_(comparison), width_(std::max(width, kFigureColumns + kLeastNameWidth)), out_(out) {}

  /// It names only what changed.
  void overview() const {
    heading();
    if (!comparison_.spans.empty()) out_ << '\n';
    spans(kOverviewSpans);
    const auto& functions = comparison_.functions;
    const auto changed = static_cast<std::size_t>(std::ranges::count_if(functions, &FunctionChange::changed));
    if (changed == 0) {
      out_ << "\nNo function changed beyond sampling noise.\n";
    } else {
      table_heading("Changed functions", changed, kOverviewFunctions, "flat");
      changed_functions(std::span(functions).first(std::min(changed, kOverviewFunctions)));
    }
    auto stacks = stacks_by_change(comparison_);
    std::erase_if(stacks, [&](Index node) { return !comparison_.nodes[node].self.beyond_noise(); });
    if (!stacks.empty()) table_heading("Changed stacks", stacks.size(), kOverviewStacks, "traces");
    changed_stacks(std::span(stacks).first(std::min(stacks.size(), kOverviewStacks)));
    if (changed < functions.size()) {
      out_ << fmt::format("\n{} within noise, or changed only through callees: see -o flat.\n",
                          format_count(functions.size() - changed, changed == 0 ? "function" : "other function"));
    }
    notes();
  }

  void summary() const {
    heading();
    notes();
  }

  void spans(std::size_t limit) const {
    const auto time = [](double value) { return format_duration(static_cast<std::uint64_t>(std::abs(value))); };
    const auto& all = comparison_.spans;
    for (const SpanChange& span : std::span(all).first(std::min(limit, all.size()))) {
      out_ << "Span " << describe_calls(span) << '\n';
      if (!span.percentiles.empty()) cells("before", "after", "change", "", "noise", "percentile");
      for (const auto& [name, change] : span.percentiles) {
        cells(time(change.before), time(change.after),
              (change.difference() < 0 ? "-" : "+") + time(change.difference()), format_growth(change),
              "±" + time(change.noise), fmt::format("{}{}", name, change.beyond_noise() ? "" : " (within noise)"));
      }
    }
    if (limit < all.size()) out_ << fmt::format("({}: see -o spans)\n", format_count(all.size() - limit, "more span"));
  }

  void flat(std::size_t limit) const {
    const auto line = [&](const auto&... cells) {
      out_ << fmt::format("{:>9} {:>9} {:>10} {:>8} {:>9}  {:>10} {:>8}  {:<7}  {}\n", cells...);
    };
    line("before", "after", "self", "", "noise", "total", "", "verdict", "function");
    const auto& functions = comparison_.functions;
    for (const FunctionChange& function : std::span(functions).first(std::min(limit, functions.size()))) {
      const auto& [frame, self, total, changed] = function;
      const std::string_view unchanged = total.beyond_noise() ? "callees" : "noise";
      line(amount(self.before), amount(self.after), signed_amount(self.difference()), format_growth(self), noise(self),
           signed_amount(total.difference()), format_growth(total), changed ? verdict(function.telling()) : unchanged,
           label(frame));
    }
    if (limit < functions.size())
      out_ << fmt::format("({})\n", format_count(functions.size() - limit, "more function"));
  }

  void traces(std::size_t limit) const {
    const auto stacks = stacks_by_change(comparison_);
    for (const Index leaf : std::span(stacks).first(std::min(limit, stacks.size()))) {
      out_ << (leaf == stacks.front() ? "" : "\n") << sentence(comparison_.nodes[leaf].self) << '\n';
      for (Index node = leaf; node != kNone; node = comparison_.nodes[node].parent) {
        out_ << "  " << label(comparison_.nodes[node].frame) << '\n';
      }
    }
    if (limit < stacks.size()) out_ << fmt::format("\n({})\n", format_count(stacks.size() - limit, "more stack"));
  }

  /// `STACK BEFORE AFTER`, as flamegraph.pl takes a difference.
  void collapsed() const {
    std::string path;
    std::vector<std::size_t> path_size_at_depth = {0};
    for (const ChangeNode& node : comparison_.nodes) {
      path_size_at_depth.resize(node.depth + 1);
      path.resize(path_size_at_depth.back());
      if (node.depth > 0) path += ';';
      std::ranges::replace_copy(label(node.frame), std::back_inserter(path), ';', ':');
      path_size_at_depth.push_back(path.size());
      if (node.self.before + node.self.after == 0) continue;
      out_ << fmt::format("{} {} {}\n", path, plain_number(node.self.before), plain_number(node.self.after));
    }
  }

 private:
  [[nodiscard]] const std::string& label(Index frame) const { return comparison_.frames[frame].label; }

  [[nodiscard]] std::string plain_number(double value) const {
    std::string text =
        fmt::format("{:.{}f}", outward_amount(comparison_, value), comparison_.unit == kMillionths ? 6 : 3);
    text.erase(text.find_last_not_of('0') + 1);
    if (text.back() == '.') text.pop_back();
    return text;
  }

  [[nodiscard]] std::string amount(double value) const { return format_amount(comparison_, value); }

  [[nodiscard]] std::string signed_amount(double value) const {
    return (value < 0 ? "-" : "+") + amount(std::abs(value));
  }
  [[nodiscard]] std::string noise(const Change& change) const { return "±" + amount(std::round(change.noise)); }

  static std::string_view verdict(const Change& change) {
    if (!change.beyond_noise()) return "noise";
    return change.difference() > 0 ? "more" : "less";
  }

  [[nodiscard]] std::string sentence(const Change& change) const {
    return fmt::format("{} -> {}: {} ({}), {} the noise of {}", amount(change.before), amount(change.after),
                       signed_amount(change.difference()), format_growth(change),
                       change.beyond_noise() ? "beyond" : "within", noise(change));
  }

  void run_line(std::string_view title, const ComparedRun& run, double total) const {
    std::string text =
        fmt::format("{} {}{}", amount(total), comparison_.event == "samples" ? "" : "of ", comparison_.event);
    if (run.duration > 0) text += " in " + format_duration(run.duration);
    if (run.samples > 0 && comparison_.event != "samples") text += ", " + format_count(run.samples, "sample");
    out_ << fmt::format("{:<8}{}: {}\n", title, printable(run.file), printable(text));
  }

  void heading() const {
    run_line("Before", comparison_.before, comparison_.total.before);
    run_line("After", comparison_.after, comparison_.total.after / comparison_.scale);
    out_ << fmt::format("{:<8}{}\n", "Total", sentence(comparison_.total));
  }

  void notes() const {
    for (const std::string& note : comparison_.notes) {
      for (const std::string& line : wrap("Note: ", printable(note), width_)) out_ << line << '\n';
    }
  }

  void cells(std::string_view before, std::string_view after, std::string_view change, std::string_view growth,
             std::string_view bound, std::string_view name) const {
    out_ << fmt::format("{:>9} {:>9} {:>10} {:>8} {:>9}  {}\n", before, after, change, growth, bound, name);
  }

  void table_heading(std::string_view title, std::size_t count, std::size_t most, std::string_view view) const {
    out_ << '\n'
         << title << (count > most ? fmt::format(" ({} of {}; see -o {})\n", most, format_count(count), view) : "\n");
    cells("before", "after", "change", "", "noise", view == "flat" ? "function" : "leaf");
  }

  void row(const Change& change, std::string_view name) const {
    cells(amount(change.before), amount(change.after), signed_amount(change.difference()), format_growth(change),
          noise(change), name);
  }

  void changed_functions(std::span<const FunctionChange> functions) const {
    constexpr std::string_view kRemark = " (with callees)";
    std::vector<std::string> labels;
    for (const FunctionChange& function : functions) labels.push_back(label(function.frame));
    const auto alone = short_names(labels, width_ - kFigureColumns);
    const auto beside_remark = short_names(labels, width_ - kFigureColumns - kRemark.size());
    for (std::size_t index = 0; index < functions.size(); ++index) {
      const FunctionChange& function = functions[index];
      row(function.telling(),
          function.self.beyond_noise() ? alone[index] : beside_remark[index] + std::string(kRemark));
    }
  }

  void changed_stacks(std::span<const Index> stacks) const {
    std::vector<std::string> labels;
    for (const Index node : stacks) labels.push_back(label(frames_from_leaf(comparison_, node).front()));
    const auto names = short_names(labels, width_ - kFigureColumns);
    for (std::size_t index = 0; index < stacks.size(); ++index) brief_stack(stacks[index], names[index]);
  }

  /// The leaf, and below it one line of callers.
  void brief_stack(Index leaf, std::string_view name) const {
    constexpr std::size_t kIndent = 9;
    const std::vector<Index> frames = frames_from_leaf(comparison_, leaf);
    row(comparison_.nodes[leaf].self, name);
    std::string callers;
    for (const Index frame : std::span(frames).subspan(1)) {
      if (callers.size() < width_) callers += " <- " + short_name(label(frame), kLeastNameWidth);
    }
    if (!callers.empty()) out_ << std::string(kIndent, ' ') << clip_end(callers, width_ - kIndent) << '\n';
  }

  const Comparison& comparison_;
  std::size_t width_;
  std::ostream& out_;
};

}  // namespace

void write_diff_view(const Comparison& comparison, std::string_view view, std::size_t limit, std::size_t width,
                     std::ostream& out) {
  const DiffText text(comparison, width, out);
  if (view == "overview") text.overview();
  if (view == "summary") text.summary();
  if (view == "flat") text.flat(limit);
  if (view == "traces") text.traces(limit);
  if (view == "spans") text.spans(limit);
  if (view == "collapsed") text.collapsed();
}

}  // namespace stacktap::report

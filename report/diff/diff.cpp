// Hands a comparison to the outputs that the options ask for, and judges it.
#include "report/diff/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ostream>

#include "report/diff/diff_outputs.h"
#include "report/outputs.h"
#include "report/page/comparison_page.h"
#include "report/views/phrases.h"

namespace stacktap::report {

double parse_percent(std::string_view text) {
  const std::string_view number = text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0));
  double percent = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), percent);
  if (error != std::errc() || end != number.data() + number.size() || !std::isfinite(percent) || percent < 0) {
    throw std::invalid_argument(fmt::format("'{}' is no percentage. Give one like 5% or 0.5%", text));
  }
  return percent / 100;
}

std::vector<Index> stacks_by_change(const Comparison& comparison) {
  std::vector<Index> stacks;
  for (Index index = 0; index < comparison.nodes.size(); ++index) {
    if (const Change& self = comparison.nodes[index].self; self.before + self.after > 0) stacks.push_back(index);
  }
  std::ranges::stable_sort(stacks, std::greater(), [&](Index index) {
    const Change& self = comparison.nodes[index].self;
    return std::pair(self.beyond_noise(), std::abs(self.difference()));
  });
  return stacks;
}

std::string format_growth(const Change& change) {
  if (change.before == 0) return change.after == 0 ? "-" : "new";
  return change.after == 0 ? "gone" : fmt::format("{:+.1f}%", 100 * change.difference() / change.before);
}

std::vector<std::string> regressions(const Comparison& comparison, double limit) {
  constexpr double kTriflingShare = 0.01;
  const double least_growth = std::min(limit, kTriflingShare) * comparison.total.before;
  const auto regressed = [&](const Change& change) {
    return change.beyond_noise() && change.difference() > std::max(limit * change.before, least_growth);
  };
  std::vector<std::string> found;
  for (const FunctionChange& function : comparison.functions) {
    if (!function.changed || !regressed(function.telling())) continue;
    found.push_back(fmt::format("{} ({})", comparison.frames[function.frame].label, format_growth(function.telling())));
  }
  if (regressed(comparison.total)) found.push_back(fmt::format("the total ({})", format_growth(comparison.total)));
  return found;
}

void check_diff_outputs(const ReportOptions& options) {
  if (options.lines)
    throw std::invalid_argument("diff compares functions, since lines move between builds: leave out --lines");
  constexpr auto kOutputs =
      std::to_array<std::string_view>({"overview", "summary", "flat", "traces", "collapsed", "json", "html"});
  for (const ChosenOutput& chosen : choose_outputs(options)) {
    if (std::ranges::count(kOutputs, chosen.output->name) > 0) continue;
    throw std::invalid_argument(fmt::format(
        "diff has no output '{}': use a comma list of summary, flat[=N], traces[=N], collapsed; or json or html",
        chosen.output->name));
  }
}

void write_comparison(const Comparison& comparison, const ReportOptions& options, const DiffOptions& diff,
                      std::ostream& out) {
  std::string_view separator;
  for (const auto& [output, limit] : choose_outputs(options)) {
    out << std::exchange(separator, "\n");
    if (output->name == "json") {
      write_diff_json(comparison, diff, out);
    } else if (output->name == "html") {
      write_comparison_page(comparison, out);
    } else {
      write_diff_view(comparison, output->name, limit, page_width(options), out);
    }
  }
}

}  // namespace stacktap::report

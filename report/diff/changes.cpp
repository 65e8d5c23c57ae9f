// Ranks, words and judges the changes of a comparison.
#include <fmt/core.h>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <stdexcept>
#include "report/diff/compare.h"
#include "report/diff/diff_outputs.h"
#include "report/model/imported.h"
#include "report/text/quantities.h"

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

std::vector<Index> frames_from_leaf(const Comparison& comparison, Index node) {
  std::vector<Index> frames;
  for (; node != kNone; node = comparison.nodes[node].parent) frames.push_back(comparison.nodes[node].frame);
  const auto groups = frames.end() - std::min<std::ptrdiff_t>(comparison.group_levels, std::ssize(frames));
  if (comparison.reversed) std::reverse(frames.begin(), groups);
  return frames;
}

std::string format_amount(const Comparison& comparison, double amount) {
  // Scaling gives counts fractions, which matter while they are small.
  constexpr double kLargestWithFraction = 100;
  const bool has_fraction = comparison.unit == "count" && amount < kLargestWithFraction;
  const double scaled = std::round(std::min(has_fraction ? amount * kMillion : amount, 0x1p63));
  return format_amount(static_cast<std::uint64_t>(scaled), has_fraction ? kMillionths : comparison.unit);
}

double outward_amount(const Comparison& comparison, double amount) {
  return comparison.unit == kMillionths ? amount / kMillion : amount;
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

}  // namespace stacktap::report

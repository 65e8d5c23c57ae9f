// Memory that keeps growing: at a stack, perhaps at a stack, or where no hook sees it.
#include <fmt/core.h>

#include <algorithm>

#include "report/analysis/findings/rules.h"
#include "report/text/quantities.h"

namespace stacktap::report::rules {
namespace {

/// Those with this trend that rose by enough to tell of, fastest first.
std::vector<const Growth*> risers(const Evidence& evidence, Trend trend) {
  const double seconds = static_cast<double>(evidence.profile.run.duration) / 1e9;
  std::vector<const Growth*> found;
  for (const Growth& growth : evidence.heap.by_function) {
    const double rise = std::min(growth.bytes_per_second * seconds, static_cast<double>(growth.bytes));
    if (growth.trend == trend && rise >= kLeastNotedRise) found.push_back(&growth);
  }
  return found;
}

std::string describe_rise(const Profile& profile, const Growth& growth) {
  return fmt::format(
      "{}{} gains {}", describe_function(profile, growth.function, growth.line),
      growth.caller == kNone ? "" : fmt::format(", called from {},", describe_function(profile, growth.caller, {})),
      format_growth(growth.bytes_per_second).substr(1));
}

}  // namespace

std::string leak(const Evidence& evidence) {
  const std::vector<const Growth*> found = risers(evidence, Trend::grows);
  if (found.empty()) return "";
  const Growth& first = *found.front();
  return fmt::format(
      "A likely leak: {}, with no sign of levelling off, and holds {} by now.{} -o growth shows the stacks.",
      describe_rise(evidence.profile, first), format_amount(first.bytes, "bytes"),
      found.size() > 1 ? fmt::format(" {} more slowly.", format_count(found.size() - 1, "other function") +
                                                             (found.size() > 2 ? " grow" : " grows"))
                       : "");
}

std::string unconfirmed_growth(const Evidence& evidence) {
  const std::vector<const Growth*> found = risers(evidence, Trend::unconfirmed);
  if (found.empty()) return "";
  return fmt::format(
      "{}, but the process's memory does not. It may replace blocks from before the profile, or fill free room in the "
      "heap. A longer profile tells which.",
      describe_rise(evidence.profile, *found.front()));
}

std::string unseen_growth(const Evidence& evidence) {
  if (evidence.heap.unseen_per_second == 0) return "";
  return fmt::format(
      "Resident memory gains {} that no sampled block accounts for. That can be an allocator that is not seen, "
      "fragmentation, stacks, or first use of older blocks. -e page-faults shows who touches new pages.",
      format_growth(evidence.heap.unseen_per_second).substr(1));
}

}  // namespace stacktap::report::rules

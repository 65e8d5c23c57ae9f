#include "report/analysis/breakdown.h"

#include <fmt/core.h>

#include <map>

#include "report/model/labels.h"
#include "report/model/thread_wait.h"

namespace stacktap::report {

std::string describe_labels(const Run& run, Index labels) {
  if (const auto lock = label_of(run, labels, kLockLabel); !lock.empty()) {
    return fmt::format("{} ({})", lock, label_of(run, labels, kLockKindLabel));
  }
  std::string_view state = label_of(run, labels, kStateLabel);
  if (state == kRunnable) state = "waiting for a CPU";
  if (state == kGilWait) state = "waiting for the GIL";
  if (state == kDiskWait) state = "disk wait";
  const std::string_view call = label_of(run, labels, kCallLabel);
  if (state.empty() && !call.empty()) state = "kernel time";
  std::string text = call.empty() ? std::string(state) : fmt::format("{} in {}", state, call);
  if (const auto holds = label_of(run, labels, kHoldsLabel); !holds.empty())
    text += holds == kSurelyHolds ? ", holding a wanted lock" : ", perhaps holding a wanted lock";
  return text;
}

Breakdown break_down(const Run& run, Index event) {
  std::map<Index, Cost> by_labels;
  for (const Total& total : run.totals) {
    if (total.event == event && total.labels != kNone) by_labels[total.labels] += {total.samples, total.weight};
  }
  Breakdown breakdown;
  for (const auto& [labels, cost] : by_labels) {
    std::string text = describe_labels(run, labels);
    if (text.empty()) continue;
    const bool has_state = !label_of(run, labels, kStateLabel).empty();
    breakdown.subject = !label_of(run, labels, kLockLabel).empty() ? "locks" : has_state ? "states" : kKernelCalls;
    breakdown.rows.push_back({labels, std::move(text), cost});
  }
  std::ranges::stable_sort(breakdown.rows, std::greater(), [](const Breakdown::Row& row) { return row.cost.weight; });
  return breakdown;
}

}  // namespace stacktap::report

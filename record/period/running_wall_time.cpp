#include "record/period/running_wall_time.h"

#include <algorithm>
#include <map>

#include "report/model/labels.h"

namespace stacktap {

void make_cpu_part_of_wall(report::Run& run, report::Index cpu, report::Index wall, bool keeps_cpu) {
  using report::Index;
  using report::kNone;
  std::map<Index, Index> running;  // By the labels that it adds to.
  const auto while_running = [&](Index own) {
    const auto [entry, is_new] = running.try_emplace(own, static_cast<Index>(run.labels.size()));
    if (is_new) {
      run.labels.push_back(own == kNone ? report::Labels() : run.labels[own]);
      run.labels.back().emplace(run.labels.back().begin(), report::kStateLabel, report::kRunning);
    }
    return entry->second;
  };
  std::vector<Index> copies(run.totals.size(), kNone);
  for (Index index = 0; index < copies.size(); ++index) {
    if (run.totals[index].event != cpu) continue;
    if (keeps_cpu) {
      copies[index] = static_cast<Index>(run.totals.size());
      run.totals.push_back(run.totals[index]);
    }
    run.totals[index].event = wall;
    run.totals[index].labels = while_running(run.totals[index].labels);
  }
  std::vector<report::TimedSample> timeline;
  for (const report::TimedSample& sample : run.timeline) {
    timeline.push_back(sample);
    if (copies[sample.total] != kNone)
      timeline.push_back({sample.time, sample.weight, copies[sample.total], sample.cpu});
  }
  run.timeline = std::move(timeline);
  std::ranges::copy(run.events[cpu].losses, std::back_inserter(run.events[wall].losses));
  if (!keeps_cpu) run.events.pop_back();
}

}  // namespace stacktap

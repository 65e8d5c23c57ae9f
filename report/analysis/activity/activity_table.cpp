#include "report/analysis/activity/activity_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <unordered_map>

#include "report/analysis/filters/filters.h"
#include "report/model/labels.h"
#include "report/text/quantities.h"

namespace stacktap::report {
namespace {

constexpr std::uint64_t kMostSteps = 200'000;
constexpr KnownMetrics kCpuTimeAlone = 1U << bit_of(Metric::cpu);
constexpr KnownMetrics kOfEachCpu =
    1U << bit_of(Metric::idle) | 1U << bit_of(Metric::interrupt_time) | 1U << bit_of(Metric::interrupts);

std::uint64_t amount(const Counts& counts, SortKey key) {
  switch (key) {
    case SortKey::cpu:
      return counts[Metric::cpu];
    case SortKey::faults:
      return counts[Metric::minor_faults] + counts[Metric::major_faults];
    case SortKey::io_wait:
      return counts[Metric::io_wait];
    case SortKey::io_operations:
      return counts[Metric::io_operations];
    case SortKey::io_bytes:
      return counts[Metric::io_bytes];
    default:
      return 0;
  }
}

Headcount headcount_of(const Counts& counts) {
  return {counts[Metric::cpu] != 0 ? 1U : 0U, counts[Metric::cpu] + counts[Metric::queued] != 0 ? 1U : 0U};
}

void operator+=(Headcount& sum, Headcount more) { sum = {sum.ran + more.ran, sum.wanted + more.wanted}; }

/// `cpu`, or else `wall`, whose running samples are the same.
Index find_cpu_event(const Run& run) {
  for (const std::string_view name : {"cpu", "wall"}) {
    const auto found = std::ranges::find(run.events, name, &Event::name);
    if (found != run.events.end()) return static_cast<Index>(found - run.events.begin());
  }
  return kNone;
}

}  // namespace

Level RowKey::level() const {
  if (thread != kNone) return cpu == kNone ? Level::thread : Level::thread_cpu;
  if (process != kNone) return cpu == kNone ? Level::process : Level::process_cpu;
  return cpu == kNone ? Level::total : Level::cpu;
}

class ActivityTable::StepBuilder {
 public:
  StepBuilder(const ActivityTable& table, std::uint64_t start, std::uint64_t end)
      : table_(table), activity_(table.run_.activity), start_(start), end_(end), total_(row({})) {
    total_.known = table.known_in_total_;
    if (table.query_.step != 0 || is_filtered()) return;
    for (Index process = 0; process < activity_.processes.size(); ++process) row({process});
  }

  void add(const Usage& usage) {
    const Counts counts = usage.part(start_, end_);
    if (usage.subject == Subject::cpu) {
      for (Tally* tally : {&row({.cpu = usage.id}), &total_}) {
        tally->counts += counts;
        tally->watched += std::min(usage.end, end_) - std::max(usage.start, start_);
      }
    } else if (usage.subject == Subject::cgroup) {
      total_.counts += counts;
    } else if (usage.subject == Subject::process) {
      if (!is_filtered() && !counts.empty()) row({usage.id}).counts += counts;
    } else if (table_.is_selected_[usage.id] && !counts.empty()) {
      const Index process = table_.threads_[usage.id].process;
      row({process, usage.id}).counts += counts;
      row({process}).counts += counts;
    }
  }

  void add(std::span<const TimedSample> samples) {
    constexpr unsigned kCpuBits = 32;
    std::unordered_map<std::uint64_t, std::uint64_t> weights;
    for (const TimedSample& sample : samples)
      weights[std::uint64_t{table_.site_of_total_[sample.total]} << kCpuBits | sample.cpu] += sample.weight;
    std::vector<std::pair<std::uint64_t, std::uint64_t>> by_function(weights.begin(), weights.end());
    std::ranges::sort(by_function);
    for (const auto& [key, weight] : by_function) add(table_.sites_[key >> kCpuBits], static_cast<Index>(key), weight);
  }

  ActivityStep finish() && {
    // In this order a thread comes before its process, and that before the total.
    for (auto& [key, tally] : rows_) {
      if (key.thread != kNone) {
        tally.processes = tally.threads = headcount_of(tally.counts);
        row({key.process, kNone, key.cpu}).threads += tally.threads;
      } else if (key.process != kNone) {
        add_up_process(tally);
      }
    }
    ActivityStep step{start_, end_, total_};
    std::vector<std::pair<Rank, const Tally*>> ranked;
    for (const auto& [key, tally] : rows_) {
      if (table_.query_.levels.contains(key.level())) ranked.emplace_back(rank_of(key), &tally);
    }
    std::ranges::sort(ranked);
    for (const auto& [rank, tally] : ranked) step.rows.push_back(*tally);
    return step;
  }

 private:
  struct Tally : ActivityRow {
    Index function = kNone;  ///< Samples come by function; this is the latest.
    std::uint64_t function_weight = 0;
    std::uint64_t hottest_weight = 0;
  };
  using Place = std::tuple<std::uint64_t, std::int32_t, Index>;
  using Rank = std::tuple<Place, Place, Index>;  ///< Of its process, its thread and its CPU.

  [[nodiscard]] bool is_filtered() const { return table_.is_filtered_; }
  [[nodiscard]] bool is_only_sampled(Index thread) const {
    return thread != kNone && thread >= activity_.threads.size();
  }

  Tally& row(RowKey key) {
    const auto [entry, is_new] = rows_.try_emplace(key);
    Tally& tally = entry->second;
    if (!is_new) return tally;
    tally.key = key;
    if (key.cpu != kNone || is_only_sampled(key.thread)) {
      if (table_.has_cpu_samples_ && start_ >= table_.run_.timeline_start) tally.known = kCpuTimeAlone;
      if (key.process == kNone) tally.known |= activity_.machine.known & kOfEachCpu;
    } else if (key.process != kNone) {
      tally.known = activity_.processes[key.process].known;
    }
    return tally;
  }

  void add(const Site& site, Index cpu, std::uint64_t weight) {
    if (!site.is_shown && !site.is_cpu_time) return;
    const auto add_to = [&](RowKey key, bool takes_time) {
      Tally& tally = row(key);
      if (takes_time && site.is_cpu_time) tally.counts[Metric::cpu] += weight;
      if (!site.is_shown) return;
      if (std::exchange(tally.function, site.function) != site.function) tally.function_weight = 0;
      tally.function_weight += weight;
      if (tally.function_weight <= tally.hottest_weight) return;
      tally.hottest = site.function;
      tally.hottest_weight = tally.function_weight;
    };
    add_to({}, false);
    if (cpu != kNone) add_to({.cpu = cpu}, true);
    if (site.thread == kNone) return;
    const Index process = table_.threads_[site.thread].process;
    // What a thread that no reading saw has used is in its process's own usage.
    add_to({process}, is_only_sampled(site.thread) && is_filtered());
    add_to({process, site.thread}, is_only_sampled(site.thread));
    if (cpu == kNone) return;
    add_to({process, kNone, cpu}, true);
    add_to({process, site.thread, cpu}, true);
  }

  void add_up_process(Tally& process) {
    process.processes = headcount_of(process.counts);
    process.threads = {std::max(process.threads.ran, process.processes.ran),
                       std::max(process.threads.wanted, process.processes.wanted)};
    Tally& above = row({.cpu = process.key.cpu});
    above.processes += process.processes;
    above.threads += process.threads;
    if (process.key.cpu == kNone) above.counts += process.counts;
  }

  /// The total and the CPUs come first. A row follows the rows that it is part of, where those are shown.
  [[nodiscard]] Rank rank_of(RowKey key) const {
    const ActivityQuery& query = table_.query_;
    const auto place = [&](RowKey of, std::int32_t id, Index index) {
      return Place(UINT64_MAX - amount(rows_.at(of).counts, query.sort), id, index);
    };
    Rank rank{{}, {}, key.cpu + 1};
    if (key.process == kNone) return rank;
    if (query.levels.contains(Level::process) || query.levels.contains(Level::process_cpu))
      std::get<0>(rank) = place({key.process}, activity_.processes[key.process].pid, key.process);
    if (key.thread != kNone)
      std::get<1>(rank) = place({key.process, key.thread}, table_.threads_[key.thread].tid, key.thread);
    return rank;
  }

  const ActivityTable& table_;
  const Activity& activity_;
  std::uint64_t start_;
  std::uint64_t end_;
  std::map<RowKey, Tally> rows_;
  Tally& total_;
};

ActivityTable::ActivityTable(const Request& request, const ActivityOptions& options, const FilterOptions& filter)
    : request_(request),
      run_(request.profile.run),
      query_(options),
      is_filtered_(!filter.thread.empty()),
      threads_(run_.activity.threads) {
  if (!run_.activity.recorded()) {
    throw std::runtime_error(
        "this profile has no activity: only stacktap's own recordings hold what the kernel counted. Use another view");
  }
  if (query_.step != 0 && run_.duration / query_.step > kMostSteps) {
    throw std::invalid_argument(
        fmt::format("--step {} cuts {} into more than {} steps: give a longer one, or a range with --from and --to",
                    options.step, format_duration(run_.duration), format_count(kMostSteps)));
  }
  known_in_total_ = run_.activity.machine.known;
  for (const ProcessLife& process : run_.activity.processes) known_in_total_ |= process.known;
  find_sites();
  const auto matches = thread_matcher(filter);
  for (const ThreadLife& thread : threads_) is_selected_.push_back(matches(thread.tid, thread.name));
  // A thread may have had another name when it was sampled.
  for (const Site& site : sites_) {
    if (site.thread != kNone && site.is_shown) is_selected_[site.thread] = true;
  }
  for (Site& site : sites_) site.is_cpu_time = site.is_cpu_time && (site.thread == kNone || is_selected_[site.thread]);
}

/// Returns the place in `threads_` of each of the run's threads. Ids are all that the two tables have in common.
std::vector<Index> ActivityTable::link_threads() {
  const auto& processes = run_.activity.processes;
  std::map<std::int32_t, Index> by_pid;
  std::map<std::pair<std::int32_t, std::string_view>, Index> by_pid_and_name;
  for (Index index = 0; index < processes.size(); ++index)
    by_pid[processes[index].pid] = by_pid_and_name[{processes[index].pid, processes[index].name}] = index;
  std::map<std::pair<Index, std::int32_t>, Index> by_tid;
  for (Index index = 0; index < threads_.size(); ++index)
    by_tid[{threads_[index].process, threads_[index].tid}] = index;

  std::vector<Index> linked(run_.threads.size(), kNone);
  for (Index index = 0; index < linked.size(); ++index) {
    const Thread& thread = run_.threads[index];
    if (thread.process == kNone || !by_pid.contains(run_.processes[thread.process].pid)) continue;
    const Process& image = run_.processes[thread.process];
    const auto named = by_pid_and_name.find({image.pid, image.name});
    const Index process = named != by_pid_and_name.end() ? named->second : by_pid[image.pid];
    const auto [entry, is_new] = by_tid.try_emplace({process, thread.tid}, static_cast<Index>(threads_.size()));
    if (is_new) threads_.push_back({process, thread.tid, thread.name});
    linked[index] = entry->second;
  }
  return linked;
}

void ActivityTable::find_sites() {
  const Profile& profile = request_.profile;
  const std::vector<Index> linked = link_threads();
  const Index cpu_event = find_cpu_event(run_);
  has_cpu_samples_ = cpu_event != kNone;
  std::vector<Site> of_totals;
  for (const Total& total : run_.totals) {
    const std::string_view state = label_of(run_, total.labels, kStateLabel);
    of_totals.push_back({.function = total.stack == kNone
                                         ? kNone
                                         : profile.locations[run_.stacks[total.stack].location].functions.front(),
                         .thread = total.thread == kNone ? kNone : linked[total.thread],
                         .is_shown = total.event == request_.event,
                         .is_cpu_time = total.event == cpu_event && (state.empty() || state == kRunning)});
  }
  sites_ = of_totals;
  std::ranges::sort(sites_);
  sites_.erase(std::unique(sites_.begin(), sites_.end()), sites_.end());
  for (const Site& site : of_totals)
    site_of_total_.push_back(static_cast<Index>(std::ranges::lower_bound(sites_, site) - sites_.begin()));
}

std::string_view ActivityTable::name_of(RowKey key) const {
  if (key.thread != kNone) return threads_[key.thread].name;
  return key.process == kNone ? std::string_view() : run_.activity.processes[key.process].name;
}

void ActivityTable::for_each_step(const std::function<void(const ActivityStep&)>& visit) const {
  std::vector<const Usage*> waiting;
  for (const Usage& usage : run_.activity.usages) waiting.push_back(&usage);
  std::ranges::sort(waiting, std::greater(), &Usage::start);
  std::vector<const Usage*> open;
  auto next_sample = run_.timeline.begin();
  for (std::uint64_t start = 0, end = 0; start == 0 || start < run_.duration; start = end) {
    const bool is_last = query_.step == 0 || run_.duration - start <= query_.step;
    end = is_last ? std::max<std::uint64_t>(run_.duration, 1) : start + query_.step;
    for (; !waiting.empty() && waiting.back()->start < end; waiting.pop_back()) open.push_back(waiting.back());
    StepBuilder builder(*this, start, end);
    for (const Usage* usage : open) builder.add(*usage);
    std::erase_if(open, [end](const Usage* usage) { return usage->end <= end; });

    const auto first_sample = next_sample;
    next_sample =
        std::ranges::lower_bound(next_sample, run_.timeline.end(), is_last ? UINT64_MAX : end, {}, &TimedSample::time);
    builder.add({first_sample, next_sample});
    visit(std::move(builder).finish());
  }
}

}  // namespace stacktap::report

#include "report/analysis/own/waits.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "report/analysis/breakdown.h"
#include "report/analysis/own/own_costs.h"
#include "report/analysis/weights.h"
#include "report/model/labels.h"

namespace stacktap::report {
namespace {

struct WaitTally {
  Weights<Index> stacks;
  Weights<Index> threads;
  bool only_follows = false;
  bool has_own_code = false;
};

bool only_follows(std::string_view call) {
  constexpr auto kCalls =
      std::to_array<std::string_view>({"futex", "wait4", "waitid", "pause", "rt_sigsuspend", "rt_sigtimedwait"});
  return std::ranges::count(kCalls, call) > 0;
}

}  // namespace

std::vector<WaitPlace> wait_places(const Profile& profile, Index event) {
  const Run& run = profile.run;
  const bool is_wall = run.events[event].name == "wall";
  const std::vector<OwnCall> calls = own_calls(profile, Unnamed::with_caller);
  std::map<std::tuple<std::string, Index, SourceLine>, WaitTally> tallies;
  Weights<Index> by_thread;
  for (const Total& total : is_wall ? run.totals : run.waits) {
    const std::string_view state = label_of(run, total.labels, kStateLabel);
    if ((is_wall && total.event != event) || (state != kSleeping && state != kDiskWait && state != kGilWait)) continue;
    const OwnCall call = total.stack == kNone ? OwnCall() : calls[total.stack];
    const std::uint64_t weight = is_wall ? total.weight : total.samples;
    WaitTally& tally = tallies[{describe_labels(run, total.labels), call.function, call.line}];
    tally.stacks[total.stack] += weight;
    tally.threads[total.thread] += weight;
    tally.only_follows = only_follows(label_of(run, total.labels, kCallLabel));
    tally.has_own_code = call.function != kNone;
    by_thread[total.thread] += weight;
  }

  using Rank = std::tuple<bool, bool, bool, std::uint64_t>;
  std::vector<std::pair<Rank, WaitPlace>> ranked;
  const std::uint64_t longest = by_thread[heaviest_or(by_thread, kNone)];
  for (const auto& [key, tally] : tallies) {
    const std::uint64_t weight = sum_of(tally.stacks);
    const bool is_brief = 5 * weight < longest;
    std::uint64_t whole = 0;
    for (const auto& [thread, part] : tally.threads) whole += by_thread[thread];
    ranked.push_back({{!is_brief, !tally.only_follows, tally.has_own_code, weight},
                      {std::get<std::string>(key), heaviest_or(tally.stacks, kNone), heaviest_or(tally.threads, kNone),
                       tally.threads.size(), share(weight, whole)}});
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  std::vector<WaitPlace> places;
  places.reserve(ranked.size());
  for (auto& [rank, place] : ranked) places.push_back(std::move(place));
  return places;
}

}  // namespace stacktap::report

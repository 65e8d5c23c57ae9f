#include "report/analysis/own/own_costs.h"

#include <algorithm>
#include <map>

#include "report/analysis/own/library_names.h"
#include "report/analysis/weights.h"
#include "report/text/function_name.h"

namespace stacktap::report {
namespace {

struct OwnTally {
  Cost cost;
  Weights<SourceLine> lines;
  Weights<Index> callees;
  Weights<Index> named_callers;
};

/// A stub and the function behind it are one, and so are a template's instances and a module's unnamed functions.
std::string callee_name(const Profile& profile, Index index) {
  const Function& function = profile.functions[index];
  if (!function.named && function.module != kNone) return std::string(module_name(profile, function.module));
  return plain_name(function.name);
}

std::vector<std::string> mostly_in(const Profile& profile, const OwnTally& tally) {
  Weights<std::string> by_name;
  for (const auto& [callee, weight] : tally.callees) by_name[callee_name(profile, callee)] += weight;
  if (2 * sum_of(by_name) <= tally.cost.weight) return {};
  const auto heaviest = heaviest_first(by_name);
  if (2 * heaviest[0].second > tally.cost.weight) return {heaviest[0].first};
  return {heaviest[0].first, heaviest[1].first};
}

}  // namespace

std::vector<OwnCall> own_calls(const Profile& profile) {
  std::vector<OwnCall> calls;
  calls.reserve(profile.run.stacks.size());
  for (const StackNode& node : profile.run.stacks) {
    OwnCall call = node.parent == kNone ? OwnCall() : calls[node.parent];
    const Location& location = profile.locations[node.location];
    for (std::size_t frame = location.functions.size(); frame-- > 0;) {
      const Index index = location.functions[frame];
      const Function& function = profile.functions[index];
      if (function.own) {
        call = {index, line_of(location, frame), kNone, function.named ? index : call.named_caller};
      } else if (function.marker == Marker::none) {
        const auto only_leads_on = [&](const Function& callee) {
          return call.function == kNone && (!callee.named || is_start_up_name(callee.name));
        };
        if (call.callee == kNone || only_leads_on(profile.functions[call.callee])) call.callee = index;
      }
    }
    calls.push_back(call);
  }
  return calls;
}

std::vector<OwnCost> own_costs(const Profile& profile, Index event, const FunctionNames& names) {
  const std::vector<OwnCall> calls = own_calls(profile);
  std::map<Index, OwnTally> tallies;
  for (const Total& total : profile.run.totals) {
    if (total.event != event || total.stack == kNone || (total.samples == 0 && total.weight == 0)) continue;
    const OwnCall& call = calls[total.stack];
    if (call.function == kNone && call.callee == kNone) continue;
    OwnTally& tally = tallies[call.function == kNone ? kNone : names.first_of(call.function)];
    tally.cost += {total.samples, total.weight};
    if (call.line.file != kNone && call.line.number != 0) tally.lines[call.line] += total.weight;
    if (call.callee != kNone) tally.callees[call.callee] += total.weight;
    if (call.named_caller != call.function) tally.named_callers[call.named_caller] += total.weight;
  }
  std::vector<OwnCost> costs;
  for (const auto& [function, tally] : tallies) {
    costs.push_back({function, tally.cost, heaviest_or(tally.lines, SourceLine()), mostly_in(profile, tally),
                     heaviest_or(tally.named_callers, kNone)});
  }
  std::ranges::stable_sort(costs, std::greater(), [](const OwnCost& own) { return own.cost.weight; });
  return costs;
}

}  // namespace stacktap::report

#include "report/analysis/own/own_costs.h"

#include <algorithm>
#include <map>

#include "report/analysis/own/interpreters.h"
#include "report/analysis/own/library_names.h"
#include "report/analysis/weights.h"
#include "report/text/function_name.h"

namespace stacktap::report {
namespace {

struct OwnTally {
  Cost cost;
  Weights<SourceLine> lines;
  Weights<Index> callees;
};

/// A stub and the function behind it are one, and so are a template's instances and a module's unnamed functions.
std::string callee_name(const Profile& profile, Index index) {
  const Function& function = profile.functions[index];
  if (function.own) return "unnamed code";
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

void OwnCall::enter(const Profile& profile, const Location& location, std::size_t frame, Unnamed unnamed) {
  const Index index = location.functions[frame];
  const Function& entered = profile.functions[index];
  if (entered.marker != Marker::none) return;
  if (entered.own) {
    const bool goes_to_caller =
        unnamed == Unnamed::with_caller && !entered.named && function != kNone && profile.functions[function].named;
    *this = goes_to_caller ? OwnCall{function, line, index} : OwnCall{index, line_of(location, frame)};
    return;
  }
  if (has_final_callee) return;
  callee = index;
  has_final_callee = function != kNone || (entered.named && !is_start_up_name(entered.name));
}

std::vector<OwnCall> own_calls(const Profile& profile, Unnamed unnamed) {
  const std::vector<bool> in_interpreter = interpreter_functions(profile);
  std::vector<OwnCall> calls;
  calls.reserve(profile.run.stacks.size());
  for (const StackNode& node : profile.run.stacks) {
    OwnCall call = node.parent == kNone ? OwnCall() : calls[node.parent];
    const Location& location = profile.locations[node.location];
    for (std::size_t frame = location.functions.size(); frame-- > 0;) {
      const Index function = location.functions[frame];
      const bool is_under_python =
          call.function != kNone && profile.functions[call.function].language == kPythonLanguage;
      if (!is_under_python || !in_interpreter[function] || profile.functions[function].own)
        call.enter(profile, location, frame, unnamed);
    }
    calls.push_back(call);
  }
  return calls;
}

std::vector<OwnCost> own_costs(const Profile& profile, Index event, const FunctionNames& names, Unnamed unnamed) {
  const std::vector<OwnCall> calls = own_calls(profile, unnamed);
  std::map<Index, OwnTally> tallies;
  for (const Total& total : profile.run.totals) {
    if (total.event != event || total.stack == kNone || (total.samples == 0 && total.weight == 0)) continue;
    const OwnCall& call = calls[total.stack];
    if (call.function == kNone && call.callee == kNone) continue;
    OwnTally& tally = tallies[call.function == kNone ? kNone : names.first_of(call.function)];
    tally.cost += {total.samples, total.weight};
    if (call.line.file != kNone && call.line.number != 0) tally.lines[call.line] += total.weight;
    if (call.callee != kNone) tally.callees[call.callee] += total.weight;
  }
  std::vector<OwnCost> costs;
  costs.reserve(tallies.size());
  for (const auto& [function, tally] : tallies) {
    costs.push_back({function, tally.cost, heaviest_or(tally.lines, SourceLine()), mostly_in(profile, tally)});
  }
  std::ranges::stable_sort(costs, std::greater(), [](const OwnCost& own) { return own.cost.weight; });
  return costs;
}

}  // namespace stacktap::report

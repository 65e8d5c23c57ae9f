#include "report/source/line_costs.h"

namespace stacktap::report {
namespace {

/// A cost to which each stack adds at most once.
struct Tally {
  SelfAndTotal cost;
  Index last_stack = kNone;

  void add(Index stack, const Cost& amount, bool is_leaf) {
    if (is_leaf) cost.self += amount;
    if (std::exchange(last_stack, stack) != stack) cost.total += amount;
  }
};

}  // namespace

LineCosts cost_by_line(const Profile& profile, Index event, const FunctionNames& names) {
  const Run& run = profile.run;
  LineCosts costs;
  std::vector<Cost> by_stack(run.stacks.size());
  for (const Total& total : run.totals) {
    if (total.event != event) continue;
    costs.whole += {total.samples, total.weight};
    if (total.stack != kNone) by_stack[total.stack] += {total.samples, total.weight};
  }

  std::map<std::pair<Index, SourceLine>, Tally> lines;
  std::vector<Tally> functions(profile.functions.size());
  std::vector<Tally> locations(profile.locations.size());
  std::vector<std::vector<Tally*>> frames_by_location(profile.locations.size());  // A function, then its line.
  for (Index index = 0; index < profile.locations.size(); ++index) {
    const Location& location = profile.locations[index];
    for (std::size_t frame = 0; frame < location.functions.size(); ++frame) {
      const Index function = names.first_of(location.functions[frame]);
      frames_by_location[index].push_back(&functions[function]);
      frames_by_location[index].push_back(&lines[{function, line_of(location, frame)}]);
    }
  }
  for (Index stack = 0; stack < by_stack.size(); ++stack) {
    if (by_stack[stack].empty()) continue;
    for (Index node = stack; node != kNone; node = run.stacks[node].parent) {
      const Index location = run.stacks[node].location;
      locations[location].add(stack, by_stack[stack], node == stack);
      const auto& tallies = frames_by_location[location];
      for (std::size_t at = 0; at < tallies.size(); ++at)
        tallies[at]->add(stack, by_stack[stack], node == stack && at < 2);
    }
  }

  for (const auto& [line, tally] : lines) {
    if (!tally.cost.total.empty()) costs.lines.emplace(line, tally.cost);
  }
  for (const Tally& tally : functions) costs.functions.push_back(tally.cost);
  for (const Tally& tally : locations) costs.locations.push_back(tally.cost);
  return costs;
}

}  // namespace stacktap::report

// The user's own functions, each with the library time that it causes.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/analysis/filters/reshape.h"
#include "report/analysis/own/own_costs.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/scanning.h"
#include "report/text/short_name.h"
#include "report/views/overview/tables.h"

namespace stacktap::report::overview {
namespace {

struct OwnRow {
  OwnCost own;
  Cost total;
};

/// Every own function, with the weight of the stacks that hold it.
std::vector<OwnRow> own_rows(const Material& material, const FunctionNames& names) {
  const Profile& profile = material.request.profile;
  const CallTree& tree = material.tree;
  std::map<Index, OwnRow> by_function;
  std::vector<Index> counted_until(profile.functions.size());  // A recursive function counts once in a stack.
  for (Index index = 0; index < tree.nodes.size(); ++index) {
    const Index function = tree.frames[tree.nodes[index].frame].function;
    if (function == kNone || !profile.functions[function].own || index < counted_until[function]) continue;
    counted_until[function] = tree.nodes[index].end;
    by_function.try_emplace(function, OwnRow{{function}}).first->second.total += tree.nodes[index].total;
  }
  if (by_function.empty()) return {};
  for (const OwnCost& own : own_costs(profile, material.request.event, names, Unnamed::with_caller))
    by_function.try_emplace(own.function, OwnRow{own, own.cost}).first->second.own = own;

  std::vector<OwnRow> rows;
  for (const auto& [function, row] : by_function) {
    if (!row.own.cost.empty() || (tree.by_total && profile.functions[function].named)) rows.push_back(row);
  }
  std::ranges::stable_sort(rows, std::greater(), [&](const OwnRow& row) {
    return std::pair((tree.by_total ? row.total : row.own.cost).weight, row.own.cost.weight);
  });
  return rows;
}

/// Its hottest line, or else the best clue to where it is.
std::string place_of(const Profile& profile, const OwnCost& own) {
  if (own.function == kNone) return "";
  const Function& function = profile.functions[own.function];
  if (own.hottest_line.file != kNone) return brief_place(profile, own.hottest_line);
  return function.declared.number != 0 ? brief_place(profile, function.declared)
                                       : std::string(module_name(profile, function.module));
}

std::string callees_of(const OwnCost& own, std::size_t width) {
  if (own.mostly_in.empty()) return own.cost.empty() ? "" : "itself";
  const std::string both = printable(join(own.mostly_in, ", "));
  if (own.mostly_in.size() == 1 || both.size() <= width) return short_name(both, width);
  constexpr std::string_view kOthers = " etc.";
  return short_name(printable(own.mostly_in.front()), width - kOthers.size()).append(kOthers);
}

}  // namespace

Lines own_table(const Material& material, std::size_t rows) {
  constexpr double kLeastShare = 0.01;
  constexpr std::size_t kOtherColumns = 20;
  const Profile& profile = material.request.profile;
  const FunctionNames all_names(profile, material.options);
  std::vector<OwnRow> shown = own_rows(material, all_names);
  const std::size_t count = shown.size();
  const auto is_small = [&](const OwnRow& row) {
    return share((material.tree.by_total ? row.total : row.own.cost).weight, material.health.total.weight) <
           kLeastShare;
  };
  shown.resize(std::min(count, rows));
  while (shown.size() > 1 && is_small(shown.back())) shown.pop_back();
  if (shown.empty()) return {};

  Lines selves{"self"};
  Lines totals{"total"};
  Lines names{"function"};
  Lines places{"where"};
  Lines callees{"mostly in"};
  for (const auto& [own, total] : shown) {
    selves.push_back(material.percent(own.cost));
    totals.push_back(material.percent(total));
    names.push_back(own.function == kNone ? kNoOwnCode : printable(all_names.shown(own.function)));
    places.push_back(printable(place_of(profile, own)));
    callees.push_back(callees_of(own, material.width));
  }
  const auto is_first_place = [&](const std::string& place) { return place.empty() || place == places[1]; };
  const bool has_line = contains(places[1], ":");
  if (!has_line && profile.run.processes.size() < 2 && std::all_of(places.begin() + 1, places.end(), is_first_place))
    places.assign(places.size(), "");
  // A line's number is at the end of its place, and so survives a cut.
  const std::size_t room = material.width - kOtherColumns;
  const std::size_t place_width = std::min(widest(places), room * 2 / 5);
  const std::size_t rest = room - place_width;
  names = short_names(names, rest - std::min(widest(callees), rest * 2 / 5));
  const std::size_t callee_width = std::max(rest - widest(names), callees.front().size());
  for (std::string& place : places) place = clip_middle(place, place_width);
  for (std::size_t row = 0; row < shown.size(); ++row) callees[row + 1] = callees_of(shown[row].own, callee_width);

  Lines lines = align({selves, totals, names, places, callees}, 2);
  lines.insert(
      lines.begin(),
      fmt::format("Your code{}{}",
                  profile.run.events[material.request.event].name == "lock" ? " that waited"
                                                                            : ", with the library calls that it makes",
                  count > shown.size() ? fmt::format(" ({} of {})", shown.size(), format_count(count)) : ""));
  return lines;
}

}  // namespace stacktap::report::overview

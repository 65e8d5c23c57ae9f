#include "report/analysis/findings/evidence.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/analysis/weights.h"
#include "report/model/labels.h"
#include "report/text/function_name.h"
#include "report/text/printable.h"
#include "report/text/short_name.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kNameWidth = 36;

}  // namespace

std::string whole_percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string describe_function(const Profile& profile, Index function, SourceLine line) {
  const std::string name = short_name(printable(brief_name(profile.functions[function].name)), kNameWidth);
  return line.number == 0 || line.file == kNone ? name
                                                : fmt::format("{} ({})", name, printable(brief_place(profile, line)));
}

void Blame::add(const OwnCall& call, std::uint64_t amount) {
  weight += amount;
  if (call.function != kNone) lines_by_function_[call.function][call.line] += amount;
}

std::string Blame::describe(const Profile& profile) const {
  Weights<Index> functions;
  for (const auto& [function, lines] : lines_by_function_) functions[function] = sum_of(lines);
  const Index heaviest = heaviest_or(functions, kNone);
  if (heaviest == kNone || share(functions[heaviest], weight) < 0.1) return "";
  const double part = share(functions[heaviest], weight);
  return fmt::format(", {} from {}", part > 0.5 ? "mostly" : whole_percent(part) + " of it",
                     describe_function(profile, heaviest, heaviest_or(lines_by_function_.at(heaviest), SourceLine())));
}

std::string LibraryTime::next_step() const {
  std::string_view word = function;
  word = word.substr(0, word.find_first_of("<["));
  while (!word.empty() && !std::ranges::all_of(word, is_word_byte)) word.remove_prefix(1);
  return word.empty() ? "-o source --asm shows where." : fmt::format("--focus {} --mine lists the callers.", word);
}

Evidence::Evidence(const Profile& judged, Index shown)
    : profile(judged),
      event(shown),
      counts(add_up(judged.run.activity)),
      calls(own_calls(judged, Unnamed::with_caller)) {
  for (const Total& total : profile.run.totals) {
    const std::string_view state = label_of(profile.run, total.labels, kStateLabel);
    if (total.event != event || total.stack == kNone || (!state.empty() && state != kRunning)) continue;
    running.push_back(total);
    cpu += {total.samples, total.weight};
  }
  for (const Function& function : profile.functions) brief_names.push_back(brief_name(function.name));
  if (has_growth(profile.run, event)) heap = find_growth(profile, FunctionNames(profile, {}));
}

LibraryTime Evidence::time_in(const Pattern& names, bool with_spin_waits) const {
  std::vector<bool> matches;
  for (Index index = 0; index < profile.functions.size(); ++index) {
    // A library may be known by its name, as libjemalloc is. What a program is called says nothing.
    const std::string_view module = module_name(profile, profile.functions[index].module);
    matches.push_back(names.found_in(brief_names[index]) || (module.starts_with("lib") && names.found_in(module)));
  }
  if (cpu.samples < kLeastJudgedSamples || (!with_spin_waits && std::ranges::count(matches, true) == 0)) return {};

  // By stack: the outermost match, and the own frame before it.
  std::vector<std::pair<Index, OwnCall>> entries;
  entries.reserve(profile.run.stacks.size());
  for (const StackNode& node : profile.run.stacks) {
    auto [match, caller] = node.parent == kNone ? std::pair(kNone, OwnCall()) : entries[node.parent];
    const Location& location = profile.locations[node.location];
    for (std::size_t frame = location.functions.size(); frame-- > 0 && match == kNone;) {
      if (matches[location.functions[frame]]) {
        match = location.functions[frame];
      } else {
        caller.enter(profile, location, frame, Unnamed::with_caller);
      }
    }
    entries.emplace_back(match, caller);
  }
  Blame blame;
  Weights<std::string_view> functions;
  for (const Total& total : running) {
    const auto& [match, caller] = entries[total.stack];
    if (match == kNone && !(with_spin_waits && profile.locations[profile.run.stacks[total.stack].location].spins))
      continue;
    blame.add(caller, total.weight);
    functions[match == kNone ? std::string_view() : brief_names[match]] += total.weight;
  }
  const double part = share(blame.weight, cpu.weight);
  return {part, short_name(printable(heaviest_or(functions, {})), kNameWidth), whole_percent(part) + " of the CPU time",
          blame.describe(profile)};
}

}  // namespace stacktap::report

#include "report/analysis/filters/reshape.h"

#include <algorithm>

#include "report/analysis/frame_filter.h"
#include "report/analysis/own/interpreters.h"
#include "report/model/stack_interner.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

Index add_stand_in(Profile& profile, const char* name) {
  profile.locations.push_back({.functions = {static_cast<Index>(profile.functions.size())}});
  profile.functions.push_back({.name = name, .named = true});
  return static_cast<Index>(profile.locations.size() - 1);
}

/// Gives the run `stacks`, in which each of its stacks is at `moved_to`, or else is the one frame `stand_in`.
void replace_stacks(Profile& profile, StackInterner stacks, const std::vector<Index>& moved_to, const char* stand_in) {
  Index location = kNone;
  for (std::vector<Total>* totals : {&profile.run.totals, &profile.run.waits, &profile.run.heap.places}) {
    for (Total& total : *totals) {
      if (total.stack == kNone) continue;
      if (moved_to[total.stack] == kNone && location == kNone) location = add_stand_in(profile, stand_in);
      total.stack = moved_to[total.stack] != kNone ? moved_to[total.stack] : stacks.intern(kNone, location);
    }
  }
  profile.run.stacks = std::move(stacks).take();
}

/// The frames of `location` that `keeps(position)`.
template <class Keeps>
Location part_of(const Location& location, Keeps keeps) {
  Location part{location.module, location.address, {}, {}, location.instruction, false, location.offset};
  for (std::size_t frame = 0; frame < location.functions.size(); ++frame) {
    if (!keeps(frame)) continue;
    part.functions.push_back(location.functions[frame]);
    if (!location.lines.empty()) part.lines.push_back(location.lines[frame]);
  }
  return part;
}

void hide_locations(Profile& profile, const std::vector<bool>& hidden, const char* stand_in) {
  StackInterner stacks;
  std::vector<Index> moved_to;
  for (const StackNode& node : profile.run.stacks) {
    const Index parent = node.parent == kNone ? kNone : moved_to[node.parent];
    moved_to.push_back(hidden[node.location] ? parent : stacks.intern(parent, node.location));
  }
  replace_stacks(profile, std::move(stacks), moved_to, stand_in);
}

/// By location: the one that ends at its innermost own frame, which is added if need be; kNone if it has none.
std::vector<Index> locations_ending_at_own_code(Profile& profile) {
  std::vector<Index> ends(profile.locations.size(), kNone);
  for (Index index = 0; index < ends.size(); ++index) {
    const std::vector<Index>& functions = profile.locations[index].functions;
    const auto own = std::ranges::find_if(functions, [&](Index function) { return profile.functions[function].own; });
    if (own == functions.end()) continue;
    const auto first = static_cast<std::size_t>(own - functions.begin());
    ends[index] = first == 0 ? index : static_cast<Index>(profile.locations.size());
    if (first != 0)
      profile.locations.push_back(part_of(profile.locations[index], [&](std::size_t frame) { return frame >= first; }));
  }
  return ends;
}

}  // namespace

void hide_frames(Profile& profile, const std::string& expression) {
  const FrameFilter filter(profile, expression, "--hide");
  std::vector<bool> hidden;
  for (Location& location : profile.locations) {
    Location rest = part_of(location, [&](std::size_t frame) {
      return profile.functions[location.functions[frame]].marker != Marker::none || !filter.matches(location, frame);
    });
    hidden.push_back(rest.functions.empty());
    if (!hidden.back()) location = std::move(rest);
  }
  hide_locations(profile, hidden, "[hidden]");
}

void hide_agent_frames(Profile& profile) {
  std::vector<bool> hidden;
  for (const Location& location : profile.locations)
    hidden.push_back(contains(module_name(profile, location.module), "libstacktap.so"));
  if (std::ranges::count(hidden, true) > 0) hide_locations(profile, hidden, "[stacktap]");
}

void hide_runtime_frames(Profile& profile) {
  const std::vector<bool> hidden = interpreter_functions(profile);
  if (std::ranges::count(hidden, true) == 0) return;
  StackInterner stacks;
  std::vector<Index> without;  // By stack, as are these two.
  std::vector<Index> moved_to;
  std::vector<bool> is_interpreted;
  for (const auto& [location, parent] : profile.run.stacks) {
    const Index function = profile.locations[location].functions.back();
    const auto of_parent = [parent = parent](const std::vector<Index>& by_stack) {
      return parent == kNone ? kNone : by_stack[parent];
    };
    is_interpreted.push_back(profile.functions[function].language == kPythonLanguage ||
                             (parent != kNone && is_interpreted[parent]));
    without.push_back(hidden[function] ? of_parent(without) : stacks.intern(of_parent(without), location));
    moved_to.push_back(is_interpreted.back() ? without.back() : stacks.intern(of_parent(moved_to), location));
  }
  replace_stacks(profile, std::move(stacks), moved_to, "[hidden]");
}

void end_stacks_at_own_code(Profile& profile) {
  const std::vector<Index> ends = locations_ending_at_own_code(profile);
  StackInterner stacks;
  std::vector<Index> whole;  // An outer frame keeps what is inlined into it, since that leads to the own frame.
  std::vector<Index> moved_to;
  std::vector<bool> has_code;
  for (const auto& [location, parent] : profile.run.stacks) {
    const Index caller = parent == kNone ? kNone : whole[parent];
    const bool is_marker = profile.functions[profile.locations[location].functions.front()].marker != Marker::none;
    whole.push_back(stacks.intern(caller, location));
    has_code.push_back(!is_marker || (parent != kNone && has_code[parent]));
    if (ends[location] != kNone) {
      moved_to.push_back(stacks.intern(caller, ends[location]));
    } else if (!has_code.back()) {
      moved_to.push_back(whole.back());
    } else {
      moved_to.push_back(parent != kNone && has_code[parent] ? moved_to[parent] : kNone);
    }
  }
  replace_stacks(profile, std::move(stacks), moved_to, kNoOwnCode);
}

}  // namespace stacktap::report

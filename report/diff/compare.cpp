// Lays the call trees of two profiles over each other.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "report/analysis/preorder.h"
#include "report/diff/compare.h"
#include "report/diff/noise.h"
#include "report/diff/stable_names.h"
#include "report/model/imported.h"
#include "report/model/interned.h"
#include "report/model/stack_interner.h"
#include "report/text/printable.h"
#include "report/text/short_name.h"

namespace stacktap::report {
namespace {

using Both = std::array<Cost, 2>;  ///< Before and after.

struct Side {
  NamedProfile& named;
  Event event;
  CallTree tree;
};

Side side_of(NamedProfile& named, Index event, const Profile& other, const TreeOptions& options) {
  stabilize_names(named.profile, other);
  return {named, named.profile.run.events[event], build_call_tree(named.profile, event, options)};
}

void refuse_unless_alike(const Side& before, const Side& after) {
  const auto describe = [](const Side& side) {
    const bool has_own_rate = side.event.source.starts_with(kFromMacosSample) && side.event.source != kFromMacosSample;
    return fmt::format("{} (unit: {}{})", side.event.name, outward_unit(side.event),
                       has_own_rate ? side.event.source.substr(std::string_view(kFromMacosSample).size()) : "");
  };
  const bool both_macos =
      before.event.source.starts_with(kFromMacosSample) && after.event.source.starts_with(kFromMacosSample);
  if (before.event.name == after.event.name && outward_unit(before.event) == outward_unit(after.event) &&
      (!both_macos || describe(before) == describe(after))) {
    return;
  }
  throw std::runtime_error(
      printable(fmt::format("cannot compare different events or units: {} measures {}, and {} measures {}. Record both "
                            "in one way, or pick an event that both have with -e",
                            before.named.file, describe(before), after.named.file, describe(after))));
}

/// `name` without the number after `key`: ids differ from run to run.
void erase_id(std::string& name, std::string_view key, std::size_t kept) {
  const std::size_t start = name.rfind(key);
  if (start == std::string::npos) return;
  name.erase(start + kept, name.find_first_not_of("-0123456789", start + key.size()) - start - kept);
}

/// The base name of the file that declares the frame's function; empty if that is unknown.
std::string declaring_file(const Side& side, const Frame& frame) {
  const Profile& profile = side.named.profile;
  const Index file = frame.function == kNone ? kNone : profile.functions[frame.function].declared.file;
  return std::string(file == kNone ? "" : file_name(profile.files[file]));
}

/// The names that stand for several functions on one side, as static functions may, and whose files both sides know.
std::set<std::string> namesakes_in(const Side& before, const Side& after) {
  std::set<std::string> namesakes;
  std::set<std::string> without_file;
  for (const Side* side : {&before, &after}) {
    std::map<std::pair<std::string_view, std::string_view>, std::string> files;
    for (const Frame& frame : side->tree.frames) {
      const std::string file = declaring_file(*side, frame);
      if (file.empty()) without_file.insert(frame.name);
      if (files.try_emplace({frame.name, frame.module}, file).first->second != file) namesakes.insert(frame.name);
    }
  }
  std::erase_if(namesakes, [&](const std::string& name) { return without_file.contains(name); });
  return namesakes;
}

/// The frames of both sides as one table. A function is known by its name and its module's. Namesakes are known by
/// their files too, but not by their lines, which move between builds.
class CommonFrames {
 public:
  CommonFrames(const Side& before, const Side& after) : namesakes_(namesakes_in(before, after)) {
    for (std::size_t side = 0; side < 2; ++side) {
      for (const Frame& frame : (side == 0 ? before : after).tree.frames) modules_[side].insert(frame.module);
    }
  }

  std::vector<Index> add(const Side& side) {
    std::vector<Index> indexes;
    for (Frame frame : side.tree.frames) {
      const bool is_group = indexes.size() >= side.tree.first_group_frame;
      // One build may inline what the other calls.
      if (frame.label.ends_with(kInlinedMark)) frame.label.resize(frame.label.size() - kInlinedMark.size());
      for (std::string* text : {&frame.name, &frame.label, &frame.shown_name}) {
        if (is_group) erase_id(*text, contains_tid(*text) ? " tid=" : " pid=", 0);
        if (frame.module.empty() && text->starts_with("Thread_") && side.event.source.starts_with(kFromMacosSample))
          erase_id(*text, "Thread_", 6);
      }
      // A module that one side lacks may be the other's under a new name, as `app.old` or `libz.so.1.3` is.
      const bool is_shared =
          modules_[0].contains(frame.module) && modules_[1].contains(frame.module) && !frame.module.empty();
      const std::string file = namesakes_.contains(frame.name) ? declaring_file(side, frame) : "";
      indexes.push_back(frames_.intern({is_group, frame.name, is_shared ? frame.module : "", file}, frame));
      is_group_.resize(frames_.size(), is_group);
    }
    return indexes;
  }

  [[nodiscard]] const std::vector<bool>& is_group() const { return is_group_; }
  [[nodiscard]] std::vector<Frame> take() { return std::move(frames_).take(); }

 private:
  static bool contains_tid(const std::string& name) { return name.find(" tid=") != std::string::npos; }

  std::array<std::set<std::string>, 2> modules_;
  std::set<std::string> namesakes_;
  Interned<Frame, bool, std::string, std::string, std::string> frames_;
  std::vector<bool> is_group_;
};

/// The stacks of both sides. In `paths`, a node's "location" is its frame.
struct CommonTree {
  void add(std::size_t side, const CallTree& tree, const std::vector<Index>& frames) {
    std::vector<Index> path_of;
    for (const CallNode& node : tree.nodes) {
      path_of.push_back(paths.intern(node.parent == kNone ? kNone : path_of[node.parent], frames[node.frame]));
      self.resize(paths.nodes().size());
      total.resize(paths.nodes().size());
      self[path_of.back()][side] += node.self;
      total[path_of.back()][side] += node.total;
    }
  }

  StackInterner paths;
  std::vector<Both> self;
  std::vector<Both> total;
};

/// Fills the nodes, and returns the path that each stands for.
std::vector<Index> lay_out(const CommonTree& tree, const NoiseModel& noise, Comparison& comparison) {
  const auto& paths = tree.paths.nodes();
  const auto weight = [&](Index path) {
    return static_cast<double>(tree.total[path][0].weight) +
           static_cast<double>(tree.total[path][1].weight) * comparison.scale;
  };
  const auto comes_first = [&](Index a, Index b) { return std::pair(weight(b), a) < std::pair(weight(a), b); };
  const auto position = lay_out_in_preorder(paths, comes_first, comparison.nodes);
  std::vector<Index> path_at(paths.size());
  for (Index path = 0; path < paths.size(); ++path) {
    path_at[position[path]] = path;
    comparison.nodes[position[path]].self = noise.change(tree.self[path][0], tree.self[path][1]);
    comparison.nodes[position[path]].total = noise.change(tree.total[path][0], tree.total[path][1]);
  }
  return path_at;
}

/// By frame. A frame that is in no stack has no cost.
std::vector<FunctionChange> sum_by_function(const Comparison& comparison, const CommonTree& tree,
                                            const std::vector<Index>& path_at, const NoiseModel& noise) {
  struct Tally {
    Both self;
    Both total;
    Index counted_until = 0;  ///< Nodes before this are inside a call that the total already has.
  };
  std::vector<Tally> tallies(comparison.frames.size());
  for (Index index = 0; index < comparison.nodes.size(); ++index) {
    const ChangeNode& node = comparison.nodes[index];
    Tally& tally = tallies[node.frame];
    const bool is_root = node.depth == comparison.group_levels;
    const bool is_outermost = index >= tally.counted_until;
    if (is_outermost) tally.counted_until = node.end;
    for (std::size_t side = 0; side < 2; ++side) {
      if (!comparison.reversed) tally.self[side] += tree.self[path_at[index]][side];
      if (comparison.reversed && is_root) tally.self[side] += tree.total[path_at[index]][side];
      if (is_outermost) tally.total[side] += tree.total[path_at[index]][side];
    }
  }
  std::vector<FunctionChange> functions;
  functions.reserve(tallies.size());
  for (const auto& [self, total, counted_until] : tallies) {
    functions.push_back(
        {static_cast<Index>(functions.size()), noise.change(self[0], self[1]), noise.change(total[0], total[1])});
  }
  return functions;
}

/// From -1 for a cost that is gone to 1 for a new one.
double contrast(const Change& change) { return change.difference() / (change.before + change.after); }

/// `main` grows with whatever it calls, and is not to blame. A function that calls a shared helper more often is.
void mark_changed(Comparison& comparison) {
  constexpr double kAboutAsMuch = 0.75;
  std::vector<FunctionChange>& functions = comparison.functions;
  std::vector<bool> is_explained(functions.size());
  for (const ChangeNode& node : comparison.nodes) {
    if (node.depth <= comparison.group_levels) continue;
    const Index above = comparison.nodes[node.parent].frame;
    if (above == node.frame) continue;
    const FunctionChange& callee = functions[comparison.reversed ? above : node.frame];
    const FunctionChange& caller = functions[comparison.reversed ? node.frame : above];
    if (callee.total.beyond_noise() && caller.total.beyond_noise() &&
        contrast(callee.total) / contrast(caller.total) >= kAboutAsMuch) {
      is_explained[caller.frame] = true;
    }
  }
  for (FunctionChange& function : functions) {
    function.changed = function.self.beyond_noise() || (function.total.beyond_noise() && !is_explained[function.frame]);
  }
}

double choose_scale(const Side& before, const Side& after, Scaling scaling, std::vector<std::string>& notes) {
  constexpr double kLikeDurations = 1.5;
  const std::uint64_t duration_before = before.named.profile.run.duration;
  const std::uint64_t duration_after = after.named.profile.run.duration;
  const double by_duration = share(duration_before, duration_after);
  if (scaling == Scaling::none) {
    if (by_duration > 0 && std::max(by_duration, 1 / by_duration) > kLikeDurations) {
      notes.emplace_back("The runs differ in length. Unless they did the same work, give --normalize.");
    }
    return 1;
  }
  if (scaling == Scaling::by_duration && by_duration > 0) {
    notes.push_back(fmt::format("After is scaled by {:.3g}, to the duration of before.", by_duration));
    return by_duration;
  }
  const double by_total = share(before.tree.total.weight, after.tree.total.weight);
  if (by_total == 0) throw std::runtime_error("a profile is empty, so there is nothing to scale by: do not normalize");
  notes.push_back(fmt::format(
      "After is scaled by {:.3g}, to the total of before{}. So these are shares: when one rises, the others fall.",
      by_total, scaling == Scaling::by_duration ? ", since a file has no duration" : ""));
  return by_total;
}

void count_in_millionths(Side& side) {
  if (has_fractions(side.event)) return;
  if (side.tree.total.weight > INT64_MAX / kMillion)
    throw std::runtime_error("the values are too large to compare with fractions");
  side.tree.total.weight *= kMillion;
  for (CallNode& node : side.tree.nodes) {
    node.self.weight *= kMillion;
    node.total.weight *= kMillion;
  }
}

ComparedRun describe_run(const Side& side) {
  const Run& run = side.named.profile.run;
  return {side.named.file, run.command, run.duration, counts_samples(side.event) ? side.tree.total.samples : 0};
}

void add_notes(const Side& before, const Side& after, std::vector<std::string>& notes) {
  if (!counts_samples(before.event) || !counts_samples(after.event)) {
    notes.emplace_back(
        "A file has no sample counts, so the noise is unknown, and every difference counts as a change.");
  }
  for (const Side* side : {&before, &after}) {
    for (const std::string& note : side->named.profile.run.notes)
      notes.push_back((side == &before ? "Before: " : "After: ") + note);
  }
}

}  // namespace

Comparison compare_events(NamedProfile& before_profile, Index before_event, NamedProfile& after_profile,
                          Index after_event, const TreeOptions& options, Scaling scaling) {
  Side before = side_of(before_profile, before_event, after_profile.profile, options);
  Side after = side_of(after_profile, after_event, before_profile.profile, options);
  refuse_unless_alike(before, after);
  const bool in_millionths = has_fractions(before.event) || has_fractions(after.event);
  if (in_millionths) count_in_millionths(before), count_in_millionths(after);

  Comparison comparison{
      .event = before.event.name,
      .unit = in_millionths ? kMillionths : before.event.unit,
      .before = describe_run(before),
      .after = describe_run(after),
      .reversed = options.reverse,
      .group_levels = Index{options.processes} + Index{options.threads} + Index{!options.group.empty()}};
  comparison.scale = choose_scale(before, after, scaling, comparison.notes);
  add_notes(before, after, comparison.notes);
  const NoiseModel noise(before.tree.total, after.tree.total, comparison.scale,
                         counts_samples(before.event) && counts_samples(after.event));
  comparison.total = noise.change(before.tree.total, after.tree.total);

  CommonFrames frames(before, after);
  CommonTree tree;
  // After goes first, so that a renamed module shows its new name.
  tree.add(1, after.tree, frames.add(after));
  tree.add(0, before.tree, frames.add(before));
  comparison.frames = frames.take();
  const auto path_at = lay_out(tree, noise, comparison);

  auto& functions = comparison.functions = sum_by_function(comparison, tree, path_at, noise);
  mark_changed(comparison);
  std::erase_if(functions, [&](const FunctionChange& function) {
    return frames.is_group()[function.frame] || function.total.before + function.total.after == 0;
  });
  std::ranges::stable_sort(functions, std::greater(), [](const FunctionChange& function) {
    return std::tuple(function.changed, std::abs(function.telling().difference()),
                      std::abs(function.total.difference()));
  });
  return comparison;
}

}  // namespace stacktap::report

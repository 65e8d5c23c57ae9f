#include "report/symbols/named_frames.h"

#include <fmt/core.h>

#include <map>

namespace stacktap::report {
namespace {

std::string_view name_of_language(Language language) {
  if (language == Language::python) return kPythonLanguage;
  return language == Language::java ? kJavaLanguage : "unknown";
}

/// A node of an inlined frame takes the place of its parent, with a location that holds both.
void fold_inlined_frames(const Snapshot& snapshot, Profile& profile) {
  constexpr std::size_t kMostInlined = 128;
  std::map<std::pair<Index, Index>, Index> folded;
  std::vector<StackNode>& stacks = profile.run.stacks;
  for (StackNode& node : stacks) {
    if (!snapshot.locations[node.location].inlined || node.parent == kNone) continue;
    const StackNode caller = stacks[node.parent];
    const Location& outer = profile.locations[caller.location];
    Location both = profile.locations[node.location];
    if (outer.module != both.module || outer.functions.size() == kMostInlined) continue;
    const auto [entry, is_new] = folded.try_emplace({node.location, caller.location}, profile.locations.size());
    node = {entry->second, caller.parent};
    if (!is_new) continue;
    both.functions.insert(both.functions.end(), outer.functions.begin(), outer.functions.end());
    if (!both.lines.empty() || !outer.lines.empty()) {
      both.lines.resize(1);
      for (std::size_t frame = 0; frame < outer.functions.size(); ++frame) both.lines.push_back(line_of(outer, frame));
    }
    profile.locations.push_back(std::move(both));
  }
}

}  // namespace

void add_named_frames(const Snapshot& snapshot, Profile& profile, CodeTables& tables) {
  if (snapshot.functions.empty()) return;
  std::map<std::string_view, Index> modules;
  std::vector<Location> starts;  // By function.
  for (const NamedFunction& named : snapshot.functions) {
    const std::string_view language = name_of_language(named.language);
    const auto [module, is_new] = modules.try_emplace(language, profile.modules.size());
    if (is_new) profile.modules.push_back({.kind = ModuleKind::generated, .path = fmt::format("[{}]", language)});
    const Function function{.name = named.name,
                            .module = module->second,
                            .named = true,
                            .declared = {named.file.empty() ? kNone : tables.add_file(named.file), named.first_line},
                            .language = std::string(language),
                            .origin = named.origin};
    starts.push_back({.module = function.module, .functions = {tables.add(function, true)}});
    if (!named.file.empty()) starts.back().lines = {function.declared};
  }
  for (Index index = 0; index < snapshot.locations.size(); ++index) {
    const SnapshotLocation& source = snapshot.locations[index];
    if (source.function == kNone) continue;
    profile.locations[index] = starts[source.function];
    for (SourceLine& line : profile.locations[index].lines) line.number = source.line;
  }
  fold_inlined_frames(snapshot, profile);
}

}  // namespace stacktap::report

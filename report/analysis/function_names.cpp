#include "report/analysis/function_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "report/model/imported.h"
#include "report/text/function_name.h"

namespace stacktap::report {
namespace {

using NameMap = std::unordered_map<std::string_view, std::string>;

/// Gives each of `names`, which shorten alike, the least detail that sets it apart.
void tell_apart(const std::vector<std::string_view>& names, NameMap& shown) {
  for (const std::string_view name : names) shown[name] = name;
  for (const NameParts parts : {NameParts{true, true}, NameParts{false, true}, NameParts{true, false}}) {
    std::map<std::string, std::vector<std::string_view>> by_brief;
    for (const std::string_view name : names) by_brief[brief_name(name, parts)].push_back(name);
    for (const auto& [brief, same] : by_brief) {
      if (same.size() == 1) shown[same.front()] = brief;
    }
  }
}

/// Only symbols are shortened. A name from a runtime or another tool may be of any language.
NameMap shorten(const Profile& profile) {
  NameMap shown;
  if (std::ranges::any_of(profile.run.events, is_imported)) return shown;
  std::unordered_map<std::string, std::vector<std::string_view>> by_brief;
  for (const Function& function : profile.functions) {
    if (!function.named || function.module == kNone || profile.modules[function.module].kind != ModuleKind::elf)
      continue;
    const auto [entry, is_new] = shown.try_emplace(function.name);
    if (is_new) by_brief[entry->second = brief_name(function.name)].push_back(function.name);
  }
  for (const auto& [brief, names] : by_brief) {
    if (names.size() > 1) tell_apart(names, shown);
  }
  return shown;
}

/// For each function, where it is declared if its module has another of its name; else nothing.
std::vector<std::string> telling_places(const Profile& profile) {
  std::map<std::pair<Index, std::string_view>, std::vector<Index>> namesakes;
  for (Index index = 0; index < profile.functions.size(); ++index) {
    const Function& function = profile.functions[index];
    if (function.declared.file != kNone) namesakes[{function.module, function.name}].push_back(index);
  }
  std::vector<std::string> places(profile.functions.size());
  for (const auto& [name, functions] : namesakes) {
    std::set<SourceLine> lines;
    std::set<std::string> briefs;
    for (const Index index : functions) lines.insert(profile.functions[index].declared);
    if (lines.size() == 1) continue;
    for (const SourceLine line : lines) briefs.insert(brief_place(profile, line));
    for (const Index index : functions) {
      const SourceLine line = profile.functions[index].declared;
      places[index] = briefs.size() == lines.size() ? brief_place(profile, line)
                                                    : fmt::format("{}:{}", profile.files[line.file], line.number);
    }
  }
  return places;
}

}  // namespace

FunctionNames::FunctionNames(const Profile& profile, const TreeOptions& options, Instances instances) {
  const NameMap brief = options.full_names ? NameMap() : shorten(profile);
  const auto places = telling_places(profile);
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Index> first;
  for (Index index = 0; index < profile.functions.size(); ++index) {
    const Function& function = profile.functions[index];
    const bool is_offset = !function.named && function.module != kNone;
    const std::string& which = is_offset ? profile.modules[function.module].build_id : places[index];
    first_.push_back(
        first.try_emplace({function.name, module_name(profile, function.module), which}, index).first->second);
    const auto shorter = brief.find(function.name);
    shown_.push_back(shorter == brief.end() ? function.name : shorter->second);
    if (!places[index].empty()) shown_.back() += fmt::format(" ({})", places[index]);
  }
  if (instances == Instances::merged) merge_instances(profile);
}

void FunctionNames::merge_instances(const Profile& profile) {
  std::map<std::tuple<std::string_view, SourceLine, std::string>, Index> templates;
  for (Index index = 0; index < profile.functions.size(); ++index) {
    const Function& function = profile.functions[index];
    if (first_[index] != index) {
      first_[index] = first_[first_[index]];
    } else if (function.declared.number != 0) {
      const std::string name = template_name(function.name);
      first_[index] =
          templates.try_emplace({module_name(profile, function.module), function.declared, name}, index).first->second;
      if (first_[index] != index) shown_[first_[index]] = name;
    }
  }
}

std::string brief_place(const Profile& profile, SourceLine line) {
  if (line.file == kNone) return {};
  const std::string_view file = file_name(profile.files[line.file]);
  return line.number == 0 ? std::string(file) : fmt::format("{}:{}", file, line.number);
}

}  // namespace stacktap::report

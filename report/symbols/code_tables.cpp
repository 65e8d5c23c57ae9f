#include "report/symbols/code_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "report/text/function_name.h"

namespace stacktap::report {
namespace {

/// GCC gives an inlined copy of a local function no symbol. It takes the name of the function's own code, or of a copy
/// that Clang made, if the profile has either, so that they are one function.
class OwnCode {
 public:
  void add(const CodeFunction* function, bool inlined) {
    if (!function->local || function->debug_name.empty() || !seen_.insert(function).second) return;
    if (inlined && function->name == key_of(function).second) return;
    const CodeFunction*& known = by_declaration_.try_emplace(key_of(function), function).first->second;
    if (known != nullptr && known->name != function->name) known = nullptr;
  }

  [[nodiscard]] const CodeFunction* of(const CodeFunction* inlined) const {
    const auto found = by_declaration_.find(key_of(inlined));
    return found == by_declaration_.end() || found->second == nullptr || inlined->name != inlined->debug_name
               ? inlined
               : found->second;
  }

 private:
  using Key = std::pair<CodeLine, std::string>;
  static Key key_of(const CodeFunction* function) {
    return {function->declared, brief_name(function->debug_name, {.template_arguments = true})};
  }

  std::unordered_set<const CodeFunction*> seen_;
  std::map<Key, const CodeFunction*> by_declaration_;  ///< Null where several functions fit.
};

}  // namespace

CodeTables::CodeTables(Profile& profile) : profile_(profile) {
  std::vector<Index> files;
  for (const std::string& file : profile.files) files.push_back(files_.add(file));
  const auto translate = [&](SourceLine& line) { line.file = line.file == kNone ? kNone : files[line.file]; };
  std::vector<Index> functions;
  for (Function& function : profile.functions) {
    translate(function.declared);
    functions.push_back(add(function, true));
  }
  for (Location& location : profile.locations) {
    for (Index& function : location.functions) function = functions[function];
    std::ranges::for_each(location.lines, translate);
  }
}

Index CodeTables::add(const Function& function, bool local) {
  const Index index =
      functions_.intern({function.module, function.name, local ? function.declared : SourceLine()}, function);
  if (functions_[index].declared.file == kNone) functions_[index].declared = function.declared;
  return index;
}

SourceLine CodeTables::add(const CodeLine& line) {
  if (line.file == nullptr) return {};
  const auto [entry, is_new] = known_files_.try_emplace(line.file);
  if (is_new) entry->second = files_.add(*line.file);
  return {entry->second, line.number};
}

void CodeTables::name(Index module, std::span<const Index> locations, ModuleSymbols& symbols) {
  std::vector<std::uint64_t> addresses;
  for (const Index index : locations) addresses.push_back(profile_.locations[index].address);
  symbols.resolve(addresses);
  OwnCode own_code;
  for (const std::uint64_t address : addresses) {
    const CodeFrames& frames = symbols.frames_at(address);
    for (const CodeFrame& frame : frames) own_code.add(frame.function, &frame != &frames.back());
  }

  known_files_.clear();
  std::unordered_map<const CodeFunction*, Index> known_functions;
  const auto index_of = [&](const CodeFunction* given, bool inlined) {
    const auto [entry, is_new] = known_functions.try_emplace(given);
    if (!is_new) return entry->second;
    const CodeFunction& code = *own_code.of(given);
    Function function{.name = code.name, .module = module, .named = !code.name.empty(), .declared = add(code.declared)};
    function.language = code.language;
    if (!function.named) {
      function.name = inlined ? "[unknown]" : fmt::format("{}+{:#x}", module_name(profile_, module), code.start);
    }
    return entry->second = add(function, code.local);
  };

  for (const Index index : locations) {
    Location& location = profile_.locations[index];
    const CodeFrames& frames = symbols.frames_at(location.address);
    const bool has_lines = std::ranges::any_of(frames, [](const CodeFrame& frame) { return frame.line.file; });
    if (!location.functions.empty()) {
      const bool had_name = functions_[location.functions.back()].named;
      if (frames.back().function->name.empty() || (had_name && !has_lines)) continue;
    }
    location.functions.clear();
    location.lines.clear();
    for (const CodeFrame& frame : frames) {
      location.functions.push_back(index_of(frame.function, &frame != &frames.back()));
      if (has_lines) location.lines.push_back(add(frame.line));
    }
  }
}

void CodeTables::finish() && {
  auto functions = std::move(functions_).take();
  std::vector<Index> moved_to(functions.size(), kNone);
  profile_.functions.clear();
  for (Location& location : profile_.locations) {
    for (Index& function : location.functions) {
      if (moved_to[function] == kNone) {
        moved_to[function] = static_cast<Index>(profile_.functions.size());
        profile_.functions.push_back(std::move(functions[function]));
      }
      function = moved_to[function];
    }
  }
  profile_.files = files_.strings();
}

}  // namespace stacktap::report

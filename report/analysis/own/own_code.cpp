#include "report/analysis/own/own_code.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "report/analysis/frame_filter.h"
#include "report/analysis/own/interpreters.h"
#include "report/analysis/own/library_names.h"
#include "report/analysis/own/library_paths.h"
#include "report/text/function_name.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

/// What a module's functions together tell about each of them.
struct ModuleFacts {
  bool is_go = false;
  bool is_rust = false;
  std::string go_sources;            ///< The folder of Go's standard library.
  std::string main_folder;           ///< Of the source of its main function, if that has debug data.
  std::set<std::string> own_crates;  ///< Of each, the name up to its first `_`, which a workspace's crates share.
};

std::string crate_family(std::string_view crate) { return std::string(crate.substr(0, crate.find_first_of("_-", 1))); }

class Guess {
 public:
  explicit Guess(const Profile& profile)
      : profile_(profile),
        own_modules_(own_modules(profile.modules)),
        in_interpreter_(interpreter_functions(profile)),
        files_(profile.functions.size(), kNone) {
    for (const std::string& file : profile.files) paths_.push_back(std::filesystem::path(file).lexically_normal());
    for (const Location& location : profile.locations) {
      for (std::size_t frame = 0; frame < location.lines.size(); ++frame) {
        Index& file = files_[location.functions[frame]];
        if (file == kNone) file = location.lines[frame].file;
      }
    }
    for (Index index = 0; index < profile.functions.size(); ++index) {
      const Function& function = profile.functions[index];
      if (function.declared.file != kNone && function.declared.number != 0) files_[index] = function.declared.file;
      names_.push_back(in_own_module(function) ? brief_name(function.name) : "");
      learn_from(index);
    }
  }

  [[nodiscard]] bool is_own(Index index) const {
    const Function& function = profile_.functions[index];
    if (function.origin != Origin::unknown) return function.origin == Origin::program;
    if (function.language == kPythonLanguage)
      return files_[index] != kNone && !is_python_library(paths_[files_[index]]) && !is_python_launcher(index);
    if (!in_own_module(function) || in_interpreter_[index]) return false;
    if (!function.named) return contains(function.name, "+0x");
    const std::string& name = names_[index];
    const ModuleFacts& facts = facts_.at(function.module);
    if (is_runtime_name(name) || (facts.is_go && is_go_standard_name(name))) return false;
    if (facts.is_rust && is_rust_standard_name(name)) return false;
    if (files_[index] != kNone) return is_own_source(paths_[files_[index]], facts);

    if (function.module != kNone && profile_.modules[function.module].kind == ModuleKind::generated)
      return name.find_first_of(".:/") != kNowhere && !is_library_source(name) && !is_library_name(name);
    const auto crates = facts.is_rust ? crates_of(name) : std::vector<std::string_view>();
    if (!crates.empty() && !facts.own_crates.empty()) {
      return std::ranges::any_of(
          crates, [&](std::string_view crate) { return facts.own_crates.contains(crate_family(crate)); });
    }
    // Where the program has debug data, code without any was linked in from elsewhere.
    return facts.main_folder.empty() && !is_library_name(name);
  }

 private:
  /// The script that an installer puts in `bin/` beside a package, and that only calls into it.
  [[nodiscard]] bool is_python_launcher(Index index) const {
    const std::filesystem::path script = paths_[files_[index]];
    if (profile_.functions[index].name != "<module>" || script.has_extension() ||
        script.parent_path().filename() != "bin")
      return false;
    const std::string libraries = script.parent_path().parent_path() / "lib";
    const auto is_its_package = [&](const std::string& path) {
      return path.starts_with(libraries) && contains(path, "-packages/" + script.filename().string() + '/');
    };
    return std::ranges::any_of(paths_, is_its_package);
  }

  [[nodiscard]] bool in_own_module(const Function& function) const {
    return function.marker == Marker::none && (function.module == kNone || own_modules_[function.module]);
  }

  void learn_from(Index index) {
    const Function& function = profile_.functions[index];
    const std::string_view name = names_[index];
    const std::string_view path = files_[index] == kNone ? std::string_view() : paths_[files_[index]];
    ModuleFacts& facts = facts_[function.module];
    facts.is_go = facts.is_go || function.language == kGoLanguage;
    if (name == "runtime.goexit" || name.starts_with("runtime.goexit.") || name.starts_with("runtime.main")) {
      facts.is_go = true;
      if (const auto runtime = path.rfind("/runtime/"); runtime != kNowhere)
        facts.go_sources = path.substr(0, runtime + 1);
    }
    facts.is_rust = facts.is_rust || name.starts_with("std::rt::lang_start") || name.starts_with("std::sys") ||
                    name.starts_with("<std::sys") || name.starts_with("core::ops::function::");

    const auto crates = crates_of(name);
    const bool is_crate_main = crates.size() == 1 && name.substr(crates.front().size()) == "::main";
    const std::string program = crate_family(module_name(profile_, function.module));
    if (is_crate_main || (!crates.empty() && crate_family(crates.front()) == program))
      facts.own_crates.insert(crate_family(crates.front()));
    if (!path.empty() && (is_crate_main || name == "main" || name == "main.main"))
      facts.main_folder = std::filesystem::path(path).parent_path() / "";
  }

  /// A program that a package manager built has its own sources in the package cache, beside its main function.
  static bool is_own_source(std::string_view path, const ModuleFacts& facts) {
    if (!facts.go_sources.empty() && path.starts_with(facts.go_sources)) return false;
    const std::string& folder = facts.main_folder;
    return !is_library_source(path) || (is_library_source(folder) && path.starts_with(folder));
  }

  const Profile& profile_;
  std::vector<bool> own_modules_;
  std::vector<bool> in_interpreter_;  ///< By function.
  std::vector<Index> files_;          ///< By function; kNone without debug data.
  std::vector<std::string> paths_;    ///< By file, without `..`.
  std::vector<std::string> names_;    ///< By function: brief, and empty outside own modules.
  std::map<Index, ModuleFacts> facts_;
};

/// A stripped program's `_start` has no name, and is known by what it calls.
void disown_entry_points(Profile& profile) {
  std::vector<bool> starts_main;
  for (const Location& location : profile.locations)
    starts_main.push_back(profile.functions[location.functions.back()].name.starts_with("__libc_start_main"));
  for (const StackNode& node : profile.run.stacks) {
    if (node.parent == kNone || !starts_main[node.location]) continue;
    profile.functions[profile.locations[profile.run.stacks[node.parent].location].functions.back()].own = false;
  }
}

}  // namespace

void mark_own_code(Profile& profile, const std::string& expression) {
  if (expression.empty()) {
    const Guess guess(profile);
    for (Index index = 0; index < profile.functions.size(); ++index) profile.functions[index].own = guess.is_own(index);
    disown_entry_points(profile);
    return;
  }
  const FrameFilter filter(profile, expression, "--mine");
  for (Function& function : profile.functions) function.own = false;
  for (const Location& location : profile.locations) {
    for (std::size_t frame = 0; frame < location.functions.size(); ++frame) {
      Function& function = profile.functions[location.functions[frame]];
      function.own = function.own || (function.marker == Marker::none && filter.matches(location, frame));
    }
  }
}

}  // namespace stacktap::report

#include "report/symbols/rename.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "report/model/imported.h"
#include "report/symbols/code_tables.h"
#include "report/symbols/module_notes.h"

namespace stacktap::report {
namespace {

struct ModuleUse {
  std::vector<Index> locations;
  bool has_lines = false;
  bool has_unnamed = false;
};

std::vector<ModuleUse> uses_of_modules(const Profile& profile) {
  std::vector<ModuleUse> uses(profile.modules.size());
  for (Index index = 0; index < profile.locations.size(); ++index) {
    const Location& location = profile.locations[index];
    if (location.module == kNone) continue;
    ModuleUse& use = uses[location.module];
    use.locations.push_back(index);
    use.has_lines |= !location.lines.empty();
    use.has_unnamed |= !profile.functions[location.functions.back()].named;
  }
  return uses;
}

}  // namespace

void name_from_debug_files(Profile& profile, const std::vector<std::string>& debug_directories) {
  if (std::ranges::any_of(profile.run.events, has_foreign_addresses)) return;
  const auto uses = uses_of_modules(profile);
  std::vector<std::string>& notes = profile.run.notes;
  DebugFiles debug_files(debug_directories);
  std::optional<CodeTables> tables;
  for (Index index = 0; index < uses.size(); ++index) {
    const Module& module = profile.modules[index];
    if (module.build_id.empty() || uses[index].locations.empty() || uses[index].has_lines) continue;
    const WantedModule wanted{.path = module.path, .build_id = module.build_id, .user = profile.run.target_user};
    auto image = DebugFiles().find_image(wanted);
    auto debug_file = debug_files.find_debug_file(wanted, image ? &*image : nullptr);
    if (!debug_file && image && image->has_symbols()) debug_file = image;
    if (!debug_file || (!debug_file->has_dwarf() && !uses[index].has_unnamed)) continue;
    if (debug_file->section(".text")) image = std::exchange(debug_file, std::nullopt);

    ModuleSymbols symbols(wanted, image, debug_file, debug_files);
    if (!tables) tables.emplace(profile);
    tables->name(index, uses[index].locations, symbols);
    std::erase(notes, unreadable_note(module.path));
    std::erase(notes, other_build_note(module.path));
    std::ranges::copy(symbols.notes(), std::back_inserter(notes));
  }
  if (tables) std::move(*tables).finish();
  if (debug_files.server_failure().empty()) return;
  notes.push_back(fmt::format("The servers in DEBUGINFOD_URLS could not be asked: {}.", debug_files.server_failure()));
}

}  // namespace stacktap::report

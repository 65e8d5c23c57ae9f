#include "report/symbols/traced_code.h"

#include <fmt/core.h>

#include <filesystem>
#include <unordered_map>

#include "report/model/traces.h"
#include "report/symbols/code_tables.h"
#include "report/symbols/elf/disassembler.h"

namespace stacktap::report {
namespace {

class StretchLister {
 public:
  StretchLister(Profile& profile, Index module, std::vector<Index>& locations, ModuleSymbols& symbols)
      : profile_(profile), module_(module), locations_(locations), symbols_(symbols) {
    for (const Index index : locations) by_address_.try_emplace(profile.locations[index].address, index);
  }

  /// False if no run of instructions leads from its first to its last.
  bool list(Stretch& stretch) {
    std::uint64_t address = profile_.locations[stretch.front()].address;
    const std::uint64_t last = profile_.locations[stretch.back()].address;
    if (last - address > kMostStretchBytes) return false;
    Stretch listed;
    while (address <= last) {
      listed.push_back(instruction_at(address));
      const std::size_t size = profile_.locations[listed.back()].instruction.size();
      if (size == 0) return false;
      if (address == last) return stretch = std::move(listed), true;
      address += size;
    }
    return false;
  }

 private:
  Index instruction_at(std::uint64_t address) {
    const auto [entry, is_new] = by_address_.try_emplace(address, static_cast<Index>(profile_.locations.size()));
    if (is_new) {
      profile_.locations.push_back({module_, address});
      locations_.push_back(entry->second);
    }
    Location& location = profile_.locations[entry->second];
    if (!location.instruction.empty()) return entry->second;
    location.instruction =
        disassembler_.decode(symbols_.read_code(address, kMostInstructionBytes), address, symbols_.architecture())
            .bytes;
    if (const auto function = symbols_.function_at(address)) location.offset = address - function->start;
    return entry->second;
  }

  Profile& profile_;
  Index module_;
  std::vector<Index>& locations_;
  ModuleSymbols& symbols_;
  Disassembler disassembler_;
  std::unordered_map<std::uint64_t, Index> by_address_;
};

std::optional<ElfFile> binary_by_name(const WantedModule& module, const std::vector<std::string>& directories) {
  for (const std::filesystem::path directory : directories) {
    if (auto file = ElfFile::open(directory / file_name(module.path))) return file;
  }
  return module.path.starts_with('/') ? ElfFile::open(module.path, module.user) : std::nullopt;
}

void turn_offsets_into_addresses(Profile& profile, const std::vector<Index>& locations,
                                 const std::vector<CodeSegment>& segments) {
  for (const Index index : locations) {
    std::uint64_t& address = profile.locations[index].address;
    const auto holds = [&](const CodeSegment& segment) { return address - segment.offset < segment.size; };
    const auto segment = std::ranges::find_if(segments, holds);
    if (segment != segments.end()) address += segment->address - segment->offset;
  }
}

}  // namespace

std::size_t list_stretches(Profile& profile, Index module, std::vector<Index>& locations, ModuleSymbols& symbols) {
  if (profile.run.stretches.empty() || !symbols.has_image()) return 0;
  profile.modules[module].code = symbols.code_segments();
  StretchLister lister(profile, module, locations, symbols);
  std::size_t misfits = 0;
  for (Stretch& stretch : profile.run.stretches) {
    if (profile.locations[stretch.front()].module != module || profile.locations[stretch.back()].module != module)
      continue;
    if (!lister.list(stretch)) ++misfits;
  }
  return misfits;
}

void read_traced_binaries(Profile& profile, const std::vector<std::string>& debug_directories) {
  std::vector<std::vector<Index>> by_module(profile.modules.size());
  for (Index index = 0; index < profile.locations.size(); ++index) {
    if (profile.locations[index].module != kNone) by_module[profile.locations[index].module].push_back(index);
  }
  DebugFiles debug_files(debug_directories);
  CodeTables tables(profile);
  std::vector<std::string>& notes = profile.run.notes;
  for (Index index = 0; index < by_module.size(); ++index) {
    Module& module = profile.modules[index];
    WantedModule wanted{.path = module.path, .build_id = module.build_id, .user = profile.run.target_user};
    auto image = wanted.build_id.empty() ? binary_by_name(wanted, debug_directories) : debug_files.find_image(wanted);
    if (!image) {
      if (module.path.starts_with('/'))
        notes.push_back(fmt::format("{} was not found. Give the folder of that build with --debug-dir.", module.path));
      module.build_id.clear();  // Its addresses stay offsets, which no later look in the binary may take for its own.
      continue;
    }
    module.build_id = wanted.build_id = image->build_id();
    auto debug_file = image->has_dwarf() ? std::nullopt : debug_files.find_debug_file(wanted, &*image);
    ModuleSymbols symbols(wanted, std::move(image), std::move(debug_file), debug_files);
    turn_offsets_into_addresses(profile, by_module[index], symbols.code_segments());
    if (const std::size_t misfits = list_stretches(profile, index, by_module[index], symbols)) {
      notes.push_back(
          fmt::format("{} of the stretches between branches do not fit {}. Interrupts cause a few; with "
                      "many, it is another build, and its names are wrong.",
                      misfits, module.path));
    }
    tables.name(index, by_module[index], symbols);
  }
  std::move(tables).finish();
  profile.has_file_offsets = false;
}

}  // namespace stacktap::report

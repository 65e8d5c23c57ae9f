#include "report/source/assembly.h"

#include <algorithm>
#include <set>

#include "report/model/imported.h"

namespace stacktap::report {
namespace {

constexpr std::uint64_t kMostFunctionBytes = 4U << 20U;

}  // namespace

Assembly::Assembly(const Profile& profile, const LineCosts& costs, const SourceOptions& options)
    : profile_(profile), costs_(costs), debug_files_(options.debug_directories) {
  for (Index file = 0; file < profile.files.size(); ++file) files_.emplace(profile.files[file], file);
}

ModuleSymbols* Assembly::symbols_of(Index module) {
  const auto [entry, is_new] = modules_.try_emplace(module);
  if (!is_new || module == kNone || std::ranges::any_of(profile_.run.events, has_foreign_addresses))
    return entry->second.get();
  const Module& described = profile_.modules[module];
  const WantedModule wanted{.path = described.path, .build_id = described.build_id, .user = profile_.run.target_user};
  auto image = debug_files_.find_image(wanted);
  if (!image) return nullptr;
  auto debug_file = image->has_dwarf() ? std::nullopt : debug_files_.find_debug_file(wanted, &*image);
  entry->second = std::make_unique<ModuleSymbols>(wanted, std::move(image), std::move(debug_file), debug_files_);
  return entry->second.get();
}

Assembly::Listing Assembly::read_around(Index module, const std::vector<Index>& locations) {
  Listing listing;
  ModuleSymbols* symbols = symbols_of(module);
  if (symbols == nullptr) return listing;
  std::vector<std::uint64_t> addresses;
  std::set<ModuleSymbols::Extent> extents;
  for (const Index index : locations) {
    addresses.push_back(profile_.locations[index].address);
    if (const auto extent = symbols->function_at(addresses.back())) extents.insert(*extent);
  }
  for (const auto& [start, end] : extents) {
    const std::string code = symbols->read_code(start, std::min(end - start, kMostFunctionBytes));
    for (std::size_t offset = 0; offset < code.size();) {
      const auto instruction =
          disassembler_.decode(std::string_view(code).substr(offset), start + offset, symbols->architecture());
      if (instruction.bytes.empty()) break;  // Where the next one starts would be a guess.
      listing[start + offset] = {start + offset, instruction};
      addresses.push_back(start + offset);
      offset += instruction.bytes.size();
    }
  }
  symbols->resolve(addresses);

  // A location has fewer frames than the debug data if `--hide` took some.
  std::set<const CodeFunction*> own;
  std::set<std::uint64_t> sampled;
  for (const Index index : locations) {
    const Location& location = profile_.locations[index];
    const CodeFrames& frames = symbols->frames_at(location.address);
    if (frames.size() == location.functions.size()) own.insert(frames.front().function);
    sampled.insert(location.address);
  }
  std::erase_if(listing, [&](const auto& entry) {
    const auto inside = sampled.lower_bound(entry.first);
    const bool is_sampled = inside != sampled.end() && *inside - entry.first < entry.second.instruction.bytes.size();
    return !is_sampled && !own.contains(symbols->frames_at(entry.first).front().function);
  });
  for (auto& [address, listed] : listing) {
    const CodeLine& line = symbols->frames_at(address).front().line;
    const auto file = line.file == nullptr ? files_.end() : files_.find(*line.file);
    if (file != files_.end()) listed.line = {file->second, line.number};
  }
  return listing;
}

std::vector<ListedInstruction> Assembly::list(const std::vector<Index>& locations) {
  std::map<Index, std::vector<Index>> by_module;  // A merged profile may have several builds.
  for (const Index index : locations) by_module[profile_.locations[index].module].push_back(index);
  std::vector<ListedInstruction> all;
  for (const auto& [module, own] : by_module) {
    Listing listing = read_around(module, own);
    for (const Index index : own) {
      const Location& location = profile_.locations[index];
      // A caller's address lies inside its call.
      auto entry = listing.upper_bound(location.address);
      if (entry == listing.begin() || location.address - (--entry)->first >= entry->second.instruction.bytes.size()) {
        const auto recorded =
            disassembler_.decode(location.instruction, location.address, architecture_of(profile_, module));
        entry = listing.try_emplace(location.address, ListedInstruction{location.address, recorded}).first;
      }
      entry->second.line = line_of(location, 0);
      entry->second.cost.self += costs_.locations[index].self;
      entry->second.cost.total += costs_.locations[index].total;
    }
    for (auto& [address, listed] : listing) all.push_back(std::move(listed));
  }
  return all;
}

}  // namespace stacktap::report

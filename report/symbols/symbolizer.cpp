#include "report/symbols/symbolizer.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <map>

#include "core/unwind/elf_module.h"
#include "report/model/labels.h"
#include "report/symbols/cancellable_calls.h"
#include "report/symbols/code_tables.h"
#include "report/symbols/elf/disassembler.h"
#include "report/symbols/elf/spin_wait.h"
#include "report/symbols/futex_users.h"
#include "report/symbols/jit_map.h"
#include "report/symbols/kernel_symbols.h"
#include "report/symbols/module_notes.h"
#include "report/symbols/named_frames.h"
#include "report/symbols/traced_code.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kMostOpenModules = 128;

/// Go's linker leaves the build id out of the notes that are loaded, so the process shows none.
bool loads_build_id(const ElfFile& file) {
  return std::ranges::any_of(file.segments(), [&](const GElf_Phdr& segment) {
    const std::string notes = segment.p_type == PT_NOTE ? file.read_at(segment.p_vaddr, segment.p_filesz) : "";
    return !unwind::build_id_in({reinterpret_cast<const std::uint8_t*>(notes.data()), notes.size()}, segment.p_align)
                .empty();
  });
}

/// The locations at which a signal stopped a thread. Every other address lies somewhere inside a call.
std::vector<bool> interrupted_locations(const Profile& profile) {
  const Run& run = profile.run;
  std::vector<bool> interrupted(profile.locations.size());
  for (const Total& total : run.totals) {
    const std::string_view event = base_name(run.events[total.event]);
    const std::string_view state = label_of(run, total.labels, kStateLabel);
    if (total.stack == kNone || event == "alloc" || event == "lock" || (event == "wall" && state != kRunning)) continue;
    interrupted[run.stacks[total.stack].location] = true;
  }
  return interrupted;
}

void name_generated_code(int map, Index module, const std::vector<Index>& locations, Profile& profile,
                         CodeTables& tables) {
  std::map<std::uint64_t, std::string> names;
  for (const Index index : locations) names[profile.locations[index].address];
  read_jit_map(map, names);
  for (const Index index : locations) {
    Location& location = profile.locations[index];
    const std::string& name = names[location.address];
    location.functions = {
        tables.add({.name = name.empty() ? "[jit]" : name, .module = module, .named = !name.empty()})};
  }
}

/// `module+address` where no symbol covers it.
void name_data(const NamedData& data, ModuleSymbols& symbols, Profile& profile) {
  const std::string& name = symbols.lock_at(data.address);
  profile.run.labels[data.labels].front().second =
      name.empty() ? fmt::format("{}+{:#x}", module_name(profile, data.module), data.address) : name;
}

/// The standard library's `operator new` only calls `malloc`, so its caller is who allocates.
void drop_operator_new(Profile& profile) {
  Run& run = profile.run;
  const auto drop = [&](Total& total) {
    while (total.stack != kNone && run.stacks[total.stack].parent != kNone) {
      const Index function = profile.locations[run.stacks[total.stack].location].functions.back();
      if (!profile.functions[function].name.starts_with("operator new")) break;
      total.stack = run.stacks[total.stack].parent;
    }
  };
  for (Total& total : run.totals) {
    if (base_name(run.events[total.event]) == "alloc") drop(total);
  }
  for (Total& place : run.heap.places) drop(place);
}

}  // namespace

class Symbolizer::Modules {
 public:
  explicit Modules(DebugFiles debug_files) : debug_files_(std::move(debug_files)) {}

  /// Valid until the next call. Adds a note if the module's own file is of no use and nothing stands in for it.
  ModuleSymbols& open(const SnapshotModule& module, Run& run) {
    const std::string key = fmt::format("{} {}", run.target_user.value_or(Credentials()).user, key_of(module));
    recent_first_.remove_if([&](const Entry& entry) {
      return entry.key == key && (!entry.symbols->has_image() || entry.symbols->changed());
    });
    if (const auto known = std::ranges::find(recent_first_, key, &Entry::key); known != recent_first_.end()) {
      recent_first_.splice(recent_first_.begin(), recent_first_, known);
      return *known->symbols;
    }

    const WantedModule wanted{module.path, module.build_id, module.root, run.target_user};
    auto image = module.path == kVdsoPath ? own_vdso() : ElfFile::borrow(module.fd);
    const bool is_other_build =
        image && image->build_id() != module.build_id && !(module.build_id.empty() && !loads_build_id(*image));
    if (is_other_build) image.reset();
    auto debug_file =
        image && image->has_dwarf() ? std::nullopt : debug_files_.find_debug_file(wanted, image ? &*image : nullptr);
    if (!image && !debug_file) run.notes.push_back((is_other_build ? other_build_note : unreadable_note)(module.path));
    if (recent_first_.size() == kMostOpenModules) recent_first_.pop_back();
    recent_first_.push_front({key, std::make_unique<ModuleSymbols>(wanted, image, debug_file, debug_files_)});
    return *recent_first_.front().symbols;
  }

  KernelSymbols kernel;

 private:
  struct Entry {
    std::string key;
    std::unique_ptr<ModuleSymbols> symbols;
  };

  static std::string key_of(const SnapshotModule& module) {
    struct stat file {};
    if (module.build_id.empty()) fstat(module.fd, &file);
    return fmt::format("{} {} {} {}", module.build_id, file.st_dev, file.st_ino, module.path);
  }

  DebugFiles debug_files_;
  std::list<Entry> recent_first_;
};

Symbolizer::Symbolizer() : modules_(std::make_unique<Modules>(DebugFiles())) {}
Symbolizer::Symbolizer(std::vector<std::string> debug_directories)
    : modules_(std::make_unique<Modules>(DebugFiles(std::move(debug_directories)))) {}
Symbolizer::Symbolizer(Symbolizer&&) noexcept = default;
Symbolizer& Symbolizer::operator=(Symbolizer&&) noexcept = default;
Symbolizer::~Symbolizer() = default;

Profile Symbolizer::symbolize(Snapshot snapshot) {
  Profile profile{.run = std::move(snapshot.run)};
  for (const SnapshotModule& module : snapshot.modules) {
    profile.modules.push_back({module.kind, module.path, module.build_id, module.modified});
  }

  CodeTables tables(profile);
  std::vector<std::vector<Index>> locations_by_module(snapshot.modules.size());
  for (const SnapshotLocation& source : snapshot.locations) {
    Location location{.address = source.address};
    if (source.marker != Marker::none) {
      location.functions = {tables.add({.name = std::string(marker_name(source.marker)), .marker = source.marker})};
    } else if (source.module >= snapshot.modules.size()) {
      if (source.function == kNone) location.functions = {tables.add({.name = "[unknown]"})};
    } else {
      location.module = source.module;
      locations_by_module[source.module].push_back(static_cast<Index>(profile.locations.size()));
    }
    profile.locations.push_back(std::move(location));
  }
  std::vector<std::vector<NamedData>> data_by_module(snapshot.modules.size());
  for (const NamedData& data : snapshot.data) data_by_module[data.module].push_back(data);

  const auto interrupted = interrupted_locations(profile);
  Disassembler disassembler;
  for (Index module = 0; module < snapshot.modules.size(); ++module) {
    std::vector<Index>& locations = locations_by_module[module];
    if (locations.empty() && data_by_module[module].empty()) continue;
    if (snapshot.modules[module].kind == ModuleKind::generated) {
      name_generated_code(snapshot.modules[module].fd, module, locations, profile, tables);
      continue;
    }
    if (snapshot.modules[module].path == kKernelPath) {
      modules_->kernel.name(module, locations, profile, tables);
      continue;
    }
    ModuleSymbols& symbols = modules_->open(snapshot.modules[module], profile.run);
    const Architecture architecture = profile.modules[module].architecture = symbols.architecture();
    list_stretches(profile, module, locations, symbols);
    tables.name(module, locations, symbols);
    for (const NamedData& data : data_by_module[module]) name_data(data, symbols, profile);
    for (const Index index : locations) {
      if (index >= interrupted.size() || !interrupted[index]) continue;
      Location& location = profile.locations[index];
      const std::string code = symbols.read_code(location.address, kMostInstructionBytes);
      location.instruction = disassembler.decode(code, location.address, architecture).bytes;
      location.spins =
          follows_spin_wait(symbols.read_code(location.address - kSpinWaitBytes, kSpinWaitBytes), code, architecture);
    }
    std::ranges::copy(symbols.notes(), std::back_inserter(profile.run.notes));
  }
  add_named_frames(snapshot, profile, tables);
  std::move(tables).finish();
  drop_operator_new(profile);
  name_cancellable_calls(profile);
  name_futex_waits(profile);
  return profile;
}

}  // namespace stacktap::report

// Turns a Snapshot's addresses into a Profile's functions.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

#include "report/model/interned.h"
#include "report/model/labels.h"
#include "report/report.h"
#include "report/symbols/demangle.h"
#include "report/symbols/elf_file.h"
#include "report/symbols/function_starts.h"
#include "report/symbols/plt.h"
#include "report/symbols/symbol_table.h"

namespace stacktap::report {
namespace {

using Functions = Interned<Function, Index, std::string>;

Index add_function(Functions& functions, const Function& function) {
  return functions.intern({function.module, function.name}, function);
}

/// The module's own file, unless it is missing or is not the one that ran, which `notes` then says.
std::optional<ElfFile> open_image(const SnapshotModule& module, std::vector<std::string>& notes) {
  auto image = ElfFile::borrow(module.fd);
  if (!image) {
    notes.push_back(fmt::format("{} could not be read, so its symbols are missing.", module.path));
  } else if (image->build_id() != module.build_id) {
    notes.push_back(fmt::format("{} is not the build that ran, so its symbols were not used.", module.path));
    return std::nullopt;
  }
  return image;
}

std::vector<const ElfFile*> present(const std::optional<ElfFile>& image, const std::optional<ElfFile>& debug_file) {
  std::vector<const ElfFile*> files;
  if (image) files.push_back(&*image);
  if (debug_file) files.push_back(&*debug_file);
  return files;
}

std::string_view find_stub_target(const std::vector<PltStub>& stubs, std::uint64_t address) {
  const auto stub = std::ranges::upper_bound(stubs, address, {}, &PltStub::end);
  return stub != stubs.end() && stub->start <= address ? stub->target : std::string_view();
}

/// Names `locations`, which all lie in the ELF module `module`.
void name_locations(const SnapshotModule& source, Index module, const std::vector<Index>& locations, Profile& profile,
                    Functions& functions) {
  const auto image = open_image(source, profile.run.notes);
  const auto debug_file = ElfFile::open_debug_file(source.build_id);
  const SymbolTable symbols(present(image, debug_file));
  const auto stubs = image ? find_plt_stubs(*image, symbols) : std::vector<PltStub>();
  const auto starts = image ? std::optional<FunctionStarts>(*image) : std::nullopt;

  std::unordered_map<std::string_view, Index> demangled;
  const auto function_at = [&](std::uint64_t address) {
    if (const auto target = find_stub_target(stubs, address); !target.empty()) {
      return add_function(functions, {.name = demangle(target) + "@plt", .module = module, .named = true});
    }
    if (const auto symbol = symbols.find(address); !symbol.empty()) {
      const auto [known, is_new] = demangled.try_emplace(symbol);
      if (is_new) known->second = add_function(functions, {.name = demangle(symbol), .module = module, .named = true});
      return known->second;
    }
    const std::uint64_t start = starts ? starts->find(address).value_or(address) : address;
    return add_function(functions,
                        {.name = fmt::format("{}+{:#x}", module_name(profile, module), start), .module = module});
  };
  for (const Index index : locations) {
    profile.locations[index].functions = {function_at(profile.locations[index].address)};
  }
}

/// `name+offset` for a lock inside a variable, and `module+address` where no symbol covers it.
void name_data(const Snapshot& snapshot, Profile& profile) {
  std::map<Index, std::vector<const NamedData*>> by_module;
  for (const NamedData& data : snapshot.data) by_module[data.module].push_back(&data);
  for (const auto& [module, list] : by_module) {
    std::vector<std::string> said_with_code;
    const auto image = open_image(snapshot.modules[module], said_with_code);
    const auto debug_file = ElfFile::open_debug_file(snapshot.modules[module].build_id);
    const SymbolTable variables(present(image, debug_file), SymbolTable::Kind::data);
    for (const NamedData* data : list) {
      std::uint64_t start = 0;
      const std::string_view symbol = variables.find(data->address, &start);
      const std::string name = symbol.empty() ? std::string(module_name(profile, module)) : demangle(symbol);
      profile.run.labels[data->labels].front().second =
          data->address == start ? name : fmt::format("{}+{:#x}", name, data->address - start);
    }
  }
}

/// The standard library's `operator new` only calls `malloc`, so its caller is who allocates.
void drop_operator_new(Profile& profile) {
  Run& run = profile.run;
  for (Total& total : run.totals) {
    while (base_name(run.events[total.event]) == "alloc" && total.stack != kNone &&
           run.stacks[total.stack].parent != kNone) {
      const Index function = profile.locations[run.stacks[total.stack].location].functions.back();
      if (!profile.functions[function].name.starts_with("operator new")) break;
      total.stack = run.stacks[total.stack].parent;
    }
  }
}

}  // namespace

Profile symbolize(Snapshot snapshot) {
  Profile profile{.run = std::move(snapshot.run)};
  for (const SnapshotModule& module : snapshot.modules) {
    profile.modules.push_back({module.kind, module.path, module.build_id});
  }

  Functions functions;
  std::vector<std::vector<Index>> unnamed_by_module(snapshot.modules.size());
  for (const SnapshotLocation& source : snapshot.locations) {
    Location location{.address = source.address};
    if (source.marker != Marker::none) {
      location.functions = {
          add_function(functions, {.name = std::string(marker_name(source.marker)), .marker = source.marker})};
    } else if (source.module >= snapshot.modules.size()) {
      location.functions = {add_function(functions, {.name = "[unknown]"})};
    } else if (snapshot.modules[source.module].kind == ModuleKind::generated) {
      location.module = source.module;
      location.functions = {add_function(functions, {.name = "[jit]", .module = source.module})};
    } else {
      location.module = source.module;
      unnamed_by_module[source.module].push_back(static_cast<Index>(profile.locations.size()));
    }
    profile.locations.push_back(std::move(location));
  }

  for (Index module = 0; module < snapshot.modules.size(); ++module) {
    if (unnamed_by_module[module].empty()) continue;
    name_locations(snapshot.modules[module], module, unnamed_by_module[module], profile, functions);
  }
  profile.functions = std::move(functions).take();
  name_data(snapshot, profile);
  drop_operator_new(profile);
  return profile;
}

}  // namespace stacktap::report

#include "report/symbols/module_symbols.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/symbols/folded_code.h"
#include "report/text/demangle.h"
#include "report/text/function_name.h"

namespace stacktap::report {
namespace {

const PltStub* find_stub(const std::vector<PltStub>& stubs, std::uint64_t address) {
  const auto stub = std::ranges::upper_bound(stubs, address, {}, &PltStub::end);
  return stub != stubs.end() && stub->start <= address ? &*stub : nullptr;
}

}  // namespace

ModuleSymbols::ModuleSymbols(const WantedModule& module, std::optional<ElfFile> image,
                             std::optional<ElfFile> debug_file, DebugFiles& debug_files)
    : path_(module.path),
      image_(std::move(image)),
      debug_file_(std::move(debug_file)),
      mini_debug_info_(image_ && !debug_file_ ? open_mini_debug_info(*image_) : std::nullopt),
      symbols_(files()) {
  if (image_) {
    stubs_ = find_plt_stubs(*image_, symbols_);
    starts_.emplace(*image_);
    go_ = GoModule::open(*image_, pool_);
  }
  if (go_ && go_->describes_all_code()) return;
  for (const ElfFile* file : files()) {
    if (debug_info_ || !file->has_dwarf()) continue;
    auto shared = debug_files.find_shared_dwarf(module, *file);
    lacks_shared_dwarf_ = !shared && link_to_shared_dwarf(*file);
    debug_info_.emplace(*file, std::move(shared), module.user, pool_);
  }
}

std::vector<const ElfFile*> ModuleSymbols::files() const {
  std::vector<const ElfFile*> present;
  for (const auto* file : {&image_, &debug_file_, &mini_debug_info_}) {
    if (*file) present.push_back(&**file);
  }
  return present;
}

// The symbol has the better name: the public one among aliases, and with parameters where the debug data has none.
const CodeFunction* ModuleSymbols::outer_function(std::uint64_t address, const CodeFunction* described) {
  if (const PltStub* stub = find_stub(stubs_, address)) return pool_.intern({.name = demangle(stub->target) + "@plt"});
  const SymbolTable::Symbol* symbol = symbols_.find(address);
  if (symbol == nullptr) {
    if (described != nullptr && !described->name.empty()) return described;
    // Where the unwind table knows of a function that starts after the label, that one has lost its symbol.
    const auto start = starts_ ? starts_->find(address) : std::nullopt;
    const SymbolTable::Symbol* label = symbols_.find_label(address);
    if (label != nullptr && start.value_or(0) <= label->start) return pool_.intern({.name = demangle(label->name())});
    return pool_.intern({.start = start.value_or(address)});
  }
  const auto [entry, is_new] = outer_functions_.try_emplace({symbol, described});
  if (!is_new) return entry->second;

  CodeFunction function = described != nullptr ? *described : CodeFunction();
  function.name = demangle(symbol->name());
  if (described != nullptr) {
    function.name = without_clone_suffix(function.name);
  } else if (symbol->file != nullptr && symbols_.has_namesake(*symbol)) {
    function.local = true;
    function.declared.file = pool_.intern_file(symbol->file);
  }
  function.name = name_if_folded(function.name, function.debug_name, symbols_.all_names_of(*symbol),
                                 described != nullptr && debug_info_ ? &*debug_info_ : nullptr);
  return entry->second = pool_.intern(std::move(function));
}

void ModuleSymbols::resolve(std::vector<std::uint64_t> addresses) {
  std::erase_if(addresses, [&](std::uint64_t address) {
    if (frames_.contains(address)) return true;
    CodeFrames frames = go_ ? go_->frames_at(address) : CodeFrames();
    return !frames.empty() && frames_.emplace(address, std::move(frames)).second;
  });
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  auto described = debug_info_ ? debug_info_->resolve(addresses) : std::vector<CodeFrames>(addresses.size());
  for (std::size_t index = 0; index < addresses.size(); ++index) {
    CodeFrames& frames = frames_[addresses[index]] = std::move(described[index]);
    if (frames.empty()) frames.emplace_back();
    const CodeFunction* const own = frames.back().function;
    const CodeFunction* const outer = outer_function(addresses[index], own);
    // GCC may split a function and inline the part again. It is still one function, with one name.
    for (CodeFrame& frame : frames) frame.function = frame.function == own ? outer : frame.function;
  }
}

std::optional<ModuleSymbols::Extent> ModuleSymbols::function_at(std::uint64_t address) const {
  if (const PltStub* stub = find_stub(stubs_, address)) return Extent{stub->start, stub->end};
  if (const auto* symbol = symbols_.find(address)) return Extent{symbol->start, symbol->end};
  if (const auto code = go_ ? go_->function_at(address) : std::nullopt) return Extent{code->start, code->end};
  const auto start = starts_ ? starts_->find(address) : std::nullopt;
  if (!start) return std::nullopt;
  return Extent{*start, starts_->next(address).value_or(address + 1)};
}

Architecture ModuleSymbols::architecture() const {
  GElf_Ehdr header{};
  if (image_) gelf_getehdr(image_->get(), &header);
  return header.e_machine == EM_AARCH64 ? Architecture::aarch64 : Architecture::x86_64;
}

std::string ModuleSymbols::read_code(std::uint64_t address, std::uint64_t size) const {
  return image_ ? image_->read_at(address, size) : "";
}

std::vector<CodeSegment> ModuleSymbols::code_segments() const {
  std::vector<CodeSegment> code;
  if (!image_) return code;
  for (const GElf_Phdr& segment : image_->segments()) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
      code.push_back({segment.p_vaddr, segment.p_offset, segment.p_filesz});
  }
  return code;
}

const std::string& ModuleSymbols::lock_at(std::uint64_t address) {
  constexpr std::uint64_t kLargestLock = 56;  // A rwlock.
  if (!variables_) variables_.emplace(files(), SymbolTable::Kind::data);
  const auto [entry, is_new] = locks_.try_emplace(address);
  const SymbolTable::Symbol* symbol = is_new ? variables_->find(address) : nullptr;
  if (symbol == nullptr) return entry->second;
  const std::uint64_t offset = address - symbol->start;
  const bool is_part = offset != 0 || symbol->end - symbol->start > kLargestLock;
  const auto member = is_part && debug_info_ ? debug_info_->member_of(symbol->start, offset) : std::nullopt;
  return entry->second = demangle(symbol->name()) + member.value_or(offset == 0 ? "" : fmt::format("+{:#x}", offset));
}

bool ModuleSymbols::changed() const { return std::ranges::any_of(files(), &ElfFile::changed); }

std::vector<std::string> ModuleSymbols::notes() const {
  std::vector<std::string> notes = go_ ? go_->notes(path_) : std::vector<std::string>();
  if (lacks_shared_dwarf_) {
    notes.push_back(
        fmt::format("{} shares debug data with a dwz file that is missing, so some inlined functions have "
                    "no name.",
                    path_));
  }
  if (debug_info_ && debug_info_->lacks_split_units()) {
    notes.push_back(
        fmt::format("{} has debug data in .dwo files that are missing or unreadable, so inlined calls are not shown. "
                    "Put them beside it; a .dwp package needs libdw 0.191 or later.",
                    path_));
  }
  return notes;
}

}  // namespace stacktap::report

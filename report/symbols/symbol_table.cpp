#include "report/symbols/symbol_table.h"

#include <algorithm>
#include <tuple>

namespace stacktap::report {
namespace {

std::string_view without_version(std::string_view name) { return name.substr(0, name.find('@')); }

bool is_of_kind(const GElf_Sym& symbol, SymbolTable::Kind kind) {
  const int type = GELF_ST_TYPE(symbol.st_info);
  const bool is_defined = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS;
  if (kind == SymbolTable::Kind::data) return is_defined && type == STT_OBJECT;
  return is_defined && (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

}  // namespace

SymbolTable::SymbolTable(std::span<const ElfFile* const> files, Kind kind) {
  for (const ElfFile* file : files) {
    for (const ElfSection& section : file->sections()) {
      if (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM) add(*file, section, kind);
    }
  }
  std::ranges::sort(symbols_, {}, &Symbol::start);
  std::uint64_t reach = 0;
  for (Symbol& symbol : symbols_) symbol.reach = reach = std::max(reach, symbol.end);
}

void SymbolTable::add(const ElfFile& file, const ElfSection& section, Kind kind) {
  Elf_Data* data = elf_getdata(section.handle, nullptr);
  GElf_Sym symbol;
  for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    if (symbol.st_size == 0 || !is_of_kind(symbol, kind)) continue;
    const char* name = elf_strptr(file.get(), section.header.sh_link, symbol.st_name);
    if (name == nullptr || *name == '\0') continue;
    symbols_.push_back({.start = symbol.st_value,
                        .end = symbol.st_value + symbol.st_size,
                        .name = name,
                        .local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL});
  }
}

// Of two that start together: the inner, then the alias that a programmer would call (`malloc`, not `__libc_malloc`).
bool SymbolTable::is_better(const Symbol& candidate, const Symbol& other) {
  const auto rank = [](const Symbol& symbol) {
    const std::string_view name = without_version(symbol.name);
    return std::tuple(symbol.end, symbol.local, name.find_first_not_of('_'), name.size(), name);
  };
  return rank(candidate) < rank(other);
}

std::string_view SymbolTable::find(std::uint64_t address, std::uint64_t* start) const {
  const Symbol* best = nullptr;
  auto position = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  while (position != symbols_.begin() && (--position)->reach > address) {
    if (best != nullptr && position->start < best->start) break;
    if (position->end > address && (best == nullptr || is_better(*position, *best))) best = &*position;
  }
  if (best != nullptr && start != nullptr) *start = best->start;
  return best == nullptr ? std::string_view() : without_version(best->name);
}

}  // namespace stacktap::report

#include "report/symbols/elf/symbol_table.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

namespace stacktap::report {
namespace {

using Symbol = SymbolTable::Symbol;

bool is_of_kind(const GElf_Sym& symbol, SymbolTable::Kind kind) {
  const int type = GELF_ST_TYPE(symbol.st_info);
  const bool is_defined = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS;
  if (kind == SymbolTable::Kind::data) return is_defined && type == STT_OBJECT;
  return is_defined && (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

// Of two that start together: the inner, then the alias that a programmer would call (`malloc`, not `__libc_malloc`).
auto rank(const Symbol& symbol) {
  const std::string_view name = symbol.name();
  return std::tuple(symbol.end, symbol.local, name.find_first_not_of('_'), name.size(), name);
}

/// Fewer than `count` if the file ends first.
template <typename T>
std::vector<T> read_array(const ElfFile& file, std::uint64_t address, std::uint64_t count) {
  const std::string bytes = file.read_at(address, count * sizeof(T));
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
  return values;
}

/// A GNU hash table does not say how many symbols there are, but the chain that starts last ends at the last one.
std::uint64_t count_hashed_symbols(const ElfFile& file, std::uint64_t table) {
  struct Header {
    std::uint32_t buckets, first_symbol, filter_words, shift;
  };
  const auto header = read_array<Header>(file, table, 1);
  if (header.empty()) return 0;
  const std::uint64_t buckets = table + sizeof(Header) + header[0].filter_words * sizeof(Elf64_Xword);
  const auto starts = read_array<std::uint32_t>(file, buckets, header[0].buckets);
  std::uint64_t last = starts.empty() ? 0 : std::ranges::max(starts);
  for (; last >= header[0].first_symbol; ++last) {
    const std::uint64_t word = starts.size() + last - header[0].first_symbol;
    const auto hash = read_array<std::uint32_t>(file, buckets + word * sizeof(std::uint32_t), 1);
    if (hash.empty() || (hash[0] & 1U) != 0) break;
  }
  return last + 1;
}

}  // namespace

std::string_view Symbol::name() const { return {versioned_name, std::strcspn(versioned_name, "@")}; }

SymbolTable::SymbolTable(std::span<const ElfFile* const> files, Kind kind) : kind_(kind) {
  for (const ElfFile* file : files) {
    const auto sections = file->sections();
    for (const ElfSection& section : sections) {
      if (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM) add_section(*file, section);
    }
    if (sections.empty()) add_dynamic_segment(*file);
  }
  std::ranges::sort(symbols_, {}, &Symbol::start);
  // Of labels at one address, the best comes last.
  std::ranges::sort(labels_, [](const Symbol& a, const Symbol& b) {
    return a.start != b.start ? a.start < b.start : rank(b) < rank(a);
  });
  std::uint64_t reach = 0;
  for (Symbol& symbol : symbols_) symbol.reach = reach = std::max(reach, symbol.end);
}

void SymbolTable::add(const GElf_Sym& symbol, const char* name, const char* file, bool exported) {
  if (symbol.st_size == 0 || !is_of_kind(symbol, kind_) || name == nullptr || *name == '\0') return;
  const bool local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
  symbols_.push_back({.start = symbol.st_value,
                      .end = symbol.st_value + symbol.st_size,
                      .versioned_name = name,
                      .file = local && file != nullptr && *file != '\0' ? file : nullptr,
                      .local = local,
                      .weak = GELF_ST_BIND(symbol.st_info) == STB_WEAK,
                      .exported = exported});
}

void SymbolTable::add_label(const ElfFile& file, const GElf_Sym& symbol, const char* name) {
  GElf_Shdr section;
  if (kind_ != Kind::code || !is_of_kind(symbol, kind_) || name == nullptr || *name == '\0' || *name == '.' ||
      gelf_getshdr(elf_getscn(file.get(), symbol.st_shndx), &section) == nullptr ||
      (section.sh_flags & SHF_EXECINSTR) == 0) {
    return;
  }
  labels_.push_back({.start = symbol.st_value,
                     .end = section.sh_addr + section.sh_size,
                     .versioned_name = name,
                     .local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL});
}

void SymbolTable::add_section(const ElfFile& file, const ElfSection& section) {
  Elf_Data* data = elf_getdata(section.handle, nullptr);
  const char* source = nullptr;
  GElf_Sym symbol;
  for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    const char* name = elf_strptr(file.get(), section.header.sh_link, symbol.st_name);
    if (GELF_ST_TYPE(symbol.st_info) == STT_FILE) source = name;
    add(symbol, name, source, section.header.sh_type == SHT_DYNSYM);
    if (symbol.st_size == 0 && section.header.sh_type == SHT_SYMTAB) add_label(file, symbol, name);
  }
}

// An image that was copied from memory has no sections.
void SymbolTable::add_dynamic_segment(const ElfFile& file) {
  const auto segment = std::ranges::find(file.segments(), GElf_Word{PT_DYNAMIC}, &GElf_Phdr::p_type);
  if (segment == file.segments().end() || gelf_getclass(file.get()) != ELFCLASS64) return;
  std::map<Elf64_Sxword, std::uint64_t> tags;
  for (const Elf64_Dyn& entry : read_array<Elf64_Dyn>(file, segment->p_vaddr, segment->p_filesz / sizeof(Elf64_Dyn))) {
    tags.emplace(entry.d_tag, entry.d_un.d_val);
  }
  std::uint64_t count = 0;
  if (tags.contains(DT_GNU_HASH)) {
    count = count_hashed_symbols(file, tags[DT_GNU_HASH]);
  } else if (tags.contains(DT_HASH)) {
    const auto buckets_and_symbols = read_array<std::uint32_t>(file, tags[DT_HASH], 2);
    if (buckets_and_symbols.size() == 2) count = buckets_and_symbols[1];
  }
  const std::string& names = names_.emplace_back(file.read_at(tags[DT_STRTAB], tags[DT_STRSZ]));
  for (const Elf64_Sym& symbol : read_array<Elf64_Sym>(file, tags[DT_SYMTAB], count)) {
    if (symbol.st_name < names.size()) add(symbol, &names[symbol.st_name], nullptr, true);
  }
}

const Symbol* SymbolTable::find(std::uint64_t address) const {
  const Symbol* best = nullptr;
  auto position = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  while (position != symbols_.begin() && (--position)->reach > address) {
    if (best != nullptr && position->start < best->start) break;
    if (position->end > address && (best == nullptr || rank(*position) < rank(*best))) best = &*position;
  }
  return best;
}

std::vector<const Symbol*> SymbolTable::all_names_of(const Symbol& symbol) const {
  std::vector<const Symbol*> names;
  auto other = std::ranges::lower_bound(symbols_, symbol.start, {}, &Symbol::start);
  for (; other != symbols_.end() && other->start == symbol.start; ++other) {
    if (other->end == symbol.end) names.push_back(&*other);
  }
  return names;
}

const Symbol* SymbolTable::find_label(std::uint64_t address) const {
  const auto next_label = std::ranges::upper_bound(labels_, address, {}, &Symbol::start);
  if (next_label == labels_.begin()) return nullptr;
  const Symbol& label = *std::prev(next_label);
  const auto next = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  const bool is_last = next == symbols_.begin() || std::prev(next)->reach <= label.start;
  return is_last && address < label.end ? &label : nullptr;
}

bool SymbolTable::has_namesake(const Symbol& symbol) {
  const auto name_of = [](const Symbol* local) { return std::string_view(local->versioned_name); };
  if (locals_by_name_.empty()) {
    for (const Symbol& other : symbols_) {
      if (other.local) locals_by_name_.push_back(&other);
    }
    std::ranges::sort(locals_by_name_, {}, name_of);
  }
  auto other = std::ranges::lower_bound(locals_by_name_, name_of(&symbol), {}, name_of);
  for (; other != locals_by_name_.end() && name_of(*other) == name_of(&symbol); ++other) {
    if ((*other)->start != symbol.start) return true;
  }
  return false;
}

}  // namespace stacktap::report

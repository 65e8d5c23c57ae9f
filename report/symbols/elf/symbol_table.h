// The symbols of one module, by address.
#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/symbols/elf/elf_file.h"

namespace stacktap::report {

class SymbolTable {
 public:
  enum class Kind : std::uint8_t { code, data };

  struct Symbol {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t reach = 0;  ///< The greatest end of this symbol and all before it.
    const char* versioned_name = nullptr;
    const char* file = nullptr;  ///< The source of a local symbol, without its folder; null if unknown.
    bool local = false;

    /// Mangled.
    [[nodiscard]] std::string_view name() const;
  };

  /// Indexes `.symtab` and the dynamic symbols of `files`, which must outlive the table.
  explicit SymbolTable(std::span<const ElfFile* const> files, Kind kind = Kind::code);

  /// The innermost symbol whose range covers `address`; null if none does.
  [[nodiscard]] const Symbol* find(std::uint64_t address) const;

  /// Whether a local symbol at another address has the same name.
  [[nodiscard]] bool has_namesake(const Symbol& symbol);

 private:
  void add(const GElf_Sym& symbol, const char* name, const char* file);
  void add_section(const ElfFile& file, const ElfSection& section);
  void add_dynamic_segment(const ElfFile& file);

  Kind kind_;
  std::vector<Symbol> symbols_;  ///< Sorted by start.
  std::vector<const Symbol*> locals_by_name_;
  std::list<std::string> names_;
};

}  // namespace stacktap::report

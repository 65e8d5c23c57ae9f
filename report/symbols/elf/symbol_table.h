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
    bool weak = false;
    bool exported = false;

    /// Mangled.
    [[nodiscard]] std::string_view name() const;
  };

  /// Indexes `.symtab` and the dynamic symbols of `files`, which must outlive the table.
  explicit SymbolTable(std::span<const ElfFile* const> files, Kind kind = Kind::code);

  /// By address.
  [[nodiscard]] const std::vector<Symbol>& all() const { return symbols_; }

  /// The innermost symbol whose range covers `address`; null if none does.
  [[nodiscard]] const Symbol* find(std::uint64_t address) const;

  /// The symbols that cover just what `symbol` does, and it among them; some may be there twice.
  [[nodiscard]] std::vector<const Symbol*> all_names_of(const Symbol& symbol) const;

  /// The label of assembly code that states no size, if it is the last symbol of any kind before `address` in a full
  /// symbol table; else null.
  [[nodiscard]] const Symbol* find_label(std::uint64_t address) const;

  /// Whether a local symbol at another address has the same name.
  [[nodiscard]] bool has_namesake(const Symbol& symbol);

 private:
  void add(const GElf_Sym& symbol, const char* name, const char* file, bool exported);
  void add_label(const ElfFile& file, const GElf_Sym& symbol, const char* name);
  void add_section(const ElfFile& file, const ElfSection& section);
  void add_dynamic_segment(const ElfFile& file);

  Kind kind_;
  std::vector<Symbol> symbols_;  ///< Sorted by start.
  std::vector<Symbol> labels_;   ///< Likewise. Each ends where its section does.
  std::vector<const Symbol*> locals_by_name_;
  std::list<std::string> names_;
};

}  // namespace stacktap::report

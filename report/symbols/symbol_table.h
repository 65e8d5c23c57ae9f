// The symbols of one module, by address.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "report/symbols/elf_file.h"

namespace stacktap::report {

class SymbolTable {
 public:
  enum class Kind : std::uint8_t { code, data };

  /// Indexes `.symtab` and `.dynsym` of `files`, which must outlive the table.
  explicit SymbolTable(std::span<const ElfFile* const> files, Kind kind = Kind::code);

  /// The mangled name, less its version, of the innermost symbol whose range covers `address`; empty if none does.
  /// `start`, if given, gets that symbol's address.
  [[nodiscard]] std::string_view find(std::uint64_t address, std::uint64_t* start = nullptr) const;

 private:
  struct Symbol {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t reach = 0;  ///< The greatest end of this symbol and all before it.
    const char* name = nullptr;
    bool local = false;
  };

  void add(const ElfFile& file, const ElfSection& section, Kind kind);
  static bool is_better(const Symbol& candidate, const Symbol& other);

  std::vector<Symbol> symbols_;  ///< Sorted by start.
};

}  // namespace stacktap::report

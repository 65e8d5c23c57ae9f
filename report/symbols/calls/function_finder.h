// From a name to a function's machine code, in one module.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/symbols/elf/debug_files.h"
#include "report/symbols/elf/symbol_table.h"
#include "report/text/typed_function.h"

namespace stacktap::report {

/// A function, with the copies and parts that the compiler made of it.
struct FoundFunction {
  std::string name;  ///< As a user can type it to get this one alone.
  std::vector<const SymbolTable::Symbol*> entries;
  std::vector<const SymbolTable::Symbol*> cold_parts;
};

class FunctionFinder {
 public:
  /// `debug_files` must outlive this.
  FunctionFinder(WantedModule module, ElfFile image, DebugFiles& debug_files);
  FunctionFinder(const FunctionFinder&) = delete;
  FunctionFinder& operator=(const FunctionFinder&) = delete;

  /// Those that fit best.
  [[nodiscard]] std::vector<FoundFunction> find(const TypedFunction& typed) const;
  /// Names that are a typo away, or that contain it.
  [[nodiscard]] std::vector<std::string> similar_to(const TypedFunction& typed) const;
  /// The functions into which it was inlined. This reads all of the debug data.
  [[nodiscard]] std::vector<std::string> inliners_of(const TypedFunction& typed);

  /// 0 if the module does not define it.
  [[nodiscard]] std::uint64_t address_of(std::string_view symbol) const;
  /// Whether it imports or exports a symbol that ends in `name`.
  [[nodiscard]] bool links(std::string_view name) const;
  [[nodiscard]] bool is_stripped() const;

  [[nodiscard]] const std::string& path() const { return module_.path; }
  [[nodiscard]] const ElfFile& image() const { return image_; }
  [[nodiscard]] const SymbolTable& symbols() const { return symbols_; }

 private:
  [[nodiscard]] std::vector<const ElfFile*> files() const;

  WantedModule module_;
  DebugFiles& debug_files_;
  ElfFile image_;
  std::optional<ElfFile> debug_file_;
  SymbolTable symbols_;
};

}  // namespace stacktap::report

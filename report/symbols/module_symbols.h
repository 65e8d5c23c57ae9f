// All that the files of one ELF module say of its addresses.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/model/profile.h"
#include "report/symbols/dwarf/code.h"
#include "report/symbols/dwarf/debug_info.h"
#include "report/symbols/elf/debug_files.h"
#include "report/symbols/elf/function_starts.h"
#include "report/symbols/elf/plt.h"
#include "report/symbols/elf/symbol_table.h"
#include "report/symbols/go/go_module.h"

namespace stacktap::report {

class ModuleSymbols {
 public:
  struct Extent {
    std::uint64_t start = 0;
    std::uint64_t end = 0;

    auto operator<=>(const Extent&) const = default;
  };

  /// Both files have the module's build id. Either may be missing.
  ModuleSymbols(const WantedModule& module, std::optional<ElfFile> image, std::optional<ElfFile> debug_file,
                DebugFiles& debug_files);
  ModuleSymbols(const ModuleSymbols&) = delete;
  ModuleSymbols& operator=(const ModuleSymbols&) = delete;

  /// Looks up those of `addresses` that are new. Many at once are much quicker than one at a time.
  void resolve(std::vector<std::uint64_t> addresses);

  /// Of a resolved address. Never empty, and valid as long as this object.
  [[nodiscard]] const CodeFrames& frames_at(std::uint64_t address) const { return frames_.at(address); }

  /// The machine code of the function that holds `address`, by its symbol or else the unwind table.
  [[nodiscard]] std::optional<Extent> function_at(std::uint64_t address) const;

  /// Both are empty without the image.
  [[nodiscard]] std::string read_code(std::uint64_t address, std::uint64_t size) const;
  [[nodiscard]] std::vector<CodeSegment> code_segments() const;

  /// The lock at `address`, as the source has it: `bank.accounts[2].lock`, or without debug data `bank+0x68`. Empty if
  /// no symbol covers it.
  [[nodiscard]] const std::string& lock_at(std::uint64_t address);

  /// x86-64 without the image.
  [[nodiscard]] Architecture architecture() const;

  [[nodiscard]] bool has_image() const { return image_.has_value(); }

  /// Whether one of the files was written to, which makes this object useless.
  [[nodiscard]] bool changed() const;

  /// Sentences on the debug data that was missing.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  [[nodiscard]] std::vector<const ElfFile*> files() const;
  const CodeFunction* outer_function(std::uint64_t address, const CodeFunction* described);

  std::string path_;
  std::optional<ElfFile> image_;
  std::optional<ElfFile> debug_file_;
  std::optional<ElfFile> mini_debug_info_;
  SymbolTable symbols_;
  std::optional<SymbolTable> variables_;
  std::unordered_map<std::uint64_t, std::string> locks_;
  std::vector<PltStub> stubs_;
  std::optional<FunctionStarts> starts_;
  CodePool pool_;
  std::unique_ptr<GoModule> go_;
  std::optional<DebugInfo> debug_info_;
  bool lacks_shared_dwarf_ = false;
  std::map<std::pair<const SymbolTable::Symbol*, const CodeFunction*>, const CodeFunction*> outer_functions_;
  std::unordered_map<std::uint64_t, CodeFrames> frames_;
};

}  // namespace stacktap::report

// A file that Go's linker had a part in.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "report/symbols/elf/file_image.h"
#include "report/symbols/go/go_symbols.h"

namespace stacktap::report {

class GoModule {
 public:
  /// Null for any other file. `pool` must outlive the result.
  [[nodiscard]] static std::unique_ptr<GoModule> open(const ElfFile& file, CodePool& pool);

  GoModule(const ElfFile& file, CodePool& pool);

  /// These find nothing in a table that we do not know.
  [[nodiscard]] CodeFrames frames_at(std::uint64_t address) {
    return symbols_ ? symbols_->frames_at(address) : CodeFrames();
  }
  [[nodiscard]] std::optional<unwind::CodeRange> function_at(std::uint64_t address) {
    return symbols_ ? symbols_->function_at(address) : std::nullopt;
  }

  /// Whether the file's DWARF, which is slow to load, has nothing to add.
  [[nodiscard]] bool describes_all_code() const { return symbols_ && !has_compiled_c_; }

  /// Sentences on what could not be read.
  [[nodiscard]] std::vector<std::string> notes(const std::string& path) const;

 private:
  FileImage image_;
  std::optional<GoSymbols> symbols_;
  bool has_compiled_c_;
};

}  // namespace stacktap::report

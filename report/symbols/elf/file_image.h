// An ELF file as it would be in memory if it were loaded at its own addresses.
#pragma once

#include <string>
#include <unordered_map>

#include "core/unwind/cfi.h"
#include "core/unwind/elf_module.h"
#include "report/symbols/elf/elf_file.h"

namespace stacktap::report {

/// Keeps each page that it has read.
class FileImage final : public unwind::Memory {
 public:
  explicit FileImage(ElfFile file) : file_(std::move(file)) {}
  virtual ~FileImage() = default;

  bool read(unwind::Address address, unwind::Address& value) override;
  [[nodiscard]] unwind::ElfModule module() const { return {0, file_.segments()}; }

  /// Fills in the pointers to the file itself, which lld leaves as zeroes for the loader.
  void relocate();

 private:
  /// Null if the file has no such word.
  [[nodiscard]] char* word_at(unwind::Address address);

  ElfFile file_;
  std::unordered_map<unwind::Address, std::string> pages_;
};

}  // namespace stacktap::report

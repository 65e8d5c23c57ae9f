// Where functions start, from the unwind table. Stripping leaves that table, so this groups the unnamed addresses.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "report/symbols/elf/elf_file.h"

namespace stacktap::report {

class FunctionStarts {
 public:
  /// `file` must outlive this.
  explicit FunctionStarts(const ElfFile& file);

  /// The first address of the FDE that covers `address`.
  [[nodiscard]] std::optional<std::uint64_t> find(std::uint64_t address) const;

  /// The first address of the FDE that follows `address`.
  [[nodiscard]] std::optional<std::uint64_t> next(std::uint64_t address) const;

 private:
  std::vector<std::uint64_t> starts_;  ///< Sorted.
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> cfi_;
};

}  // namespace stacktap::report

// The stubs through which a module calls into others. No symbol covers them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "report/symbols/elf/elf_file.h"
#include "report/symbols/elf/symbol_table.h"

namespace stacktap::report {

struct PltStub {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::string_view target;  ///< The mangled name of the function that it jumps to.
};

/// The stubs whose target is known, in address order; none for a third architecture's file. `symbols` names the
/// targets that are the module's own indirect functions.
[[nodiscard]] std::vector<PltStub> find_plt_stubs(const ElfFile& file, const SymbolTable& symbols);

}  // namespace stacktap::report

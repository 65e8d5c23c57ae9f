// A linker or compiler may keep one copy of functions whose machine code is the same. An address in that copy does not
// say which of them was called.
#pragma once

#include <span>
#include <string>

#include "report/symbols/dwarf/debug_info.h"
#include "report/symbols/elf/symbol_table.h"

namespace stacktap::report {

/// `name`, if `symbols` are aliases or instances of one function; else `idle [shares code with work]`. The function
/// that the debug data describes comes first, since the lines are its own. `debug_info` is null if it describes none.
[[nodiscard]] std::string name_if_folded(const std::string& name, const std::string& debug_name,
                                         std::span<const SymbolTable::Symbol* const> symbols, DebugInfo* debug_info);

}  // namespace stacktap::report

// Which part of a global variable an address is, by DWARF.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "report/symbols/dwarf/dwarf_session.h"

namespace stacktap::report {

using VariableVisitor = std::function<void(std::uint64_t address, Dwarf_Die variable)>;

/// Visits each variable at a fixed address under `root`. Returns how many DIEs it has passed.
std::size_t for_each_variable(Dwarf_Die root, const VariableVisitor& visit);

/// What follows the variable's name in the source, as in `.accounts[2].lock`, for the lock that lies `offset` bytes in.
/// Where the types do not lead all the way, it ends in the rest of the offset: `.table+0x40`.
[[nodiscard]] std::string member_path(Dwarf_Die variable, std::uint64_t offset);

}  // namespace stacktap::report

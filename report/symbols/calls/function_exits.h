// The ways out of a function, by its machine code.
#pragma once

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "report/symbols/calls/function_finder.h"

namespace stacktap::report {

/// Addresses are the module's own.
struct FunctionExits {
  std::set<std::uint64_t> own_returns;   ///< Return instructions.
  std::set<std::uint64_t> tail_returns;  ///< Those of the functions to which it jumps.
  bool is_complete = true;               ///< False if it may also jump to code that is not known.
  bool jumps_to_entry = false;           ///< Then not every pass of its first instruction is a call.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> code;  ///< The starts and ends of its own parts.
};

[[nodiscard]] FunctionExits find_exits(const FunctionFinder& module, const FoundFunction& function);

/// The addresses after the module's direct calls of the function, but for its own. Empty if there are over `most`.
[[nodiscard]] std::set<std::uint64_t> find_return_addresses(const FunctionFinder& module, const FoundFunction& function,
                                                            std::size_t most);

}  // namespace stacktap::report

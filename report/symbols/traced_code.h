// Reads the instructions of branch traces from the binaries, so that the profile needs those no more.
#pragma once

#include <string>
#include <vector>

#include "report/model/profile.h"
#include "report/symbols/module_symbols.h"

namespace stacktap::report {

/// Fills in the stretches that lie in `module`, whose locations are `locations`. New ones are added there, unnamed.
/// Returns how many stretches do not fit the code.
std::size_t list_stretches(Profile& profile, Index module, std::vector<Index>& locations, ModuleSymbols& symbols);

/// For branch stacks that were just imported, whose addresses are offsets in files. Finds each module's binary, by its
/// build id or else by its name, and takes names and instructions from it.
void read_traced_binaries(Profile& profile, const std::vector<std::string>& debug_directories);

}  // namespace stacktap::report

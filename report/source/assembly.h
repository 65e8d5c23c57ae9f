// The instructions of a profile's functions, with their lines.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "report/model/option_groups.h"
#include "report/model/profile.h"
#include "report/source/line_costs.h"
#include "report/symbols/elf/disassembler.h"
#include "report/symbols/module_symbols.h"

namespace stacktap::report {

struct ListedInstruction {
  std::uint64_t address = 0;
  Instruction instruction;
  SourceLine line;
  SelfAndTotal cost;
};

class Assembly {
 public:
  /// `profile` and `costs` must outlive this.
  Assembly(const Profile& profile, const LineCosts& costs, const SourceOptions& options);

  /// In address order, the instructions of the function that is innermost at `locations`: all that it has in the
  /// machine code around them. Without the binary, only those at `locations`.
  [[nodiscard]] std::vector<ListedInstruction> list(const std::vector<Index>& locations);

  [[nodiscard]] bool has_binary(Index module) { return symbols_of(module) != nullptr; }

 private:
  using Listing = std::map<std::uint64_t, ListedInstruction>;

  ModuleSymbols* symbols_of(Index module);
  Listing read_around(Index module, const std::vector<Index>& locations);

  const Profile& profile_;
  const LineCosts& costs_;
  DebugFiles debug_files_;
  Disassembler disassembler_;
  std::map<Index, std::unique_ptr<ModuleSymbols>> modules_;
  std::map<std::string_view, Index> files_;
};

}  // namespace stacktap::report

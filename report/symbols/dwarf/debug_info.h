// From addresses to functions, inlined calls and lines, by DWARF.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "report/symbols/dwarf/code.h"
#include "report/symbols/dwarf/dwarf_session.h"

namespace stacktap::report {

class DebugInfo {
 public:
  /// `.dwo` files are opened with the rights of `user`. `pool` must outlive this.
  DebugInfo(const ElfFile& file, std::optional<ElfFile> shared, std::optional<Credentials> user, CodePool& pool);

  /// The frames of each of `addresses`, which are sorted; none where the debug data says nothing. Where it has only
  /// a line, the frame's function is null. Reads only the units that hold the addresses, each once.
  [[nodiscard]] std::vector<CodeFrames> resolve(std::span<const std::uint64_t> addresses);

  /// Whether the source defines a function of this name outside any scope, even if no code was kept for it. The first
  /// call reads every unit.
  [[nodiscard]] bool defines_function(std::string_view name);

  /// As `member_path`, for the variable at `start`; nullopt if it is not found. Reads units until it is, within a
  /// limit.
  [[nodiscard]] std::optional<std::string> member_of(std::uint64_t start, std::uint64_t offset);

  /// Whether a unit that was needed is in a `.dwo` file that was not found.
  [[nodiscard]] bool lacks_split_units() const { return lacks_split_units_; }

 private:
  struct Unit {
    Dwarf_Off offset = 0;
    /// Linkers move the code that they discard to address 0, so the unit's lines are ambiguous below this.
    std::uint64_t discarded_end = 0;
  };
  struct Range {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t reach = 0;  ///< The greatest end of this range and all before it.
    std::size_t unit = 0;
  };

  /// Of the units that claim the address, the first: the linker kept its copy of a function that several define.
  [[nodiscard]] std::size_t unit_at(std::uint64_t address) const;

  DwarfSession session_;
  std::optional<Credentials> user_;
  CodePool& pool_;
  std::uint64_t code_start_;
  std::vector<Unit> units_;
  std::vector<Range> ranges_;  ///< Sorted by start.
  std::optional<std::set<std::string, std::less<>>> defined_functions_;
  std::unordered_map<std::uint64_t, std::size_t> unit_of_variable_;  ///< By address, of the units searched so far.
  std::size_t units_searched_ = 0;
  std::size_t dies_searched_ = 0;
  std::size_t rows_parsed_ = 0;
  bool lacks_split_units_ = false;
};

}  // namespace stacktap::report

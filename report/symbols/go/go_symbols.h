// Names, lines and inlined calls of Go code, from the table that its runtime uses.
#pragma once

#include <optional>
#include <string>

#include "core/runtimes/go/table.h"
#include "report/symbols/dwarf/code.h"

namespace stacktap::report {

/// Longer names are cut, and deeper nests of inlined calls are left out.
inline constexpr std::size_t kLongestGoName = 4096;
inline constexpr std::size_t kMostInlinedGoCalls = 128;

class GoSymbols {
 public:
  /// `memory` holds the module. It and `pool` must outlive this.
  GoSymbols(const runtimes::go::TableLayout& layout, unwind::Memory& memory, CodePool& pool);

  /// Empty for code that the table does not describe, such as C's.
  [[nodiscard]] CodeFrames frames_at(std::uint64_t address);
  [[nodiscard]] std::optional<unwind::CodeRange> function_at(std::uint64_t address);

  /// Whether the records of inlined calls were found. Without them, inlined code is its caller's and has no line.
  [[nodiscard]] bool knows_inlined_calls() const { return function_data_.has_value(); }

 private:
  using Function = runtimes::go::Function;
  struct InlinedCall {
    std::uint32_t name = 0;
    std::uint32_t start_line = 0;
    std::uint64_t site = 0;  ///< An instruction that has the position of the call.
  };

  [[nodiscard]] std::optional<Function> go_function_at(std::uint64_t address);
  [[nodiscard]] std::optional<std::uint64_t> find_function_data();
  [[nodiscard]] std::optional<std::uint64_t> inline_tree_of(const Function& function);
  [[nodiscard]] std::int32_t inline_index_at(const Function& function, std::uint64_t address);
  [[nodiscard]] std::optional<InlinedCall> inlined_call(const Function& function, std::uint64_t data,
                                                        std::int32_t index);
  [[nodiscard]] CodeLine line_at(const Function& function, std::uint64_t address);
  [[nodiscard]] CodeFrame frame(std::uint32_t name, std::uint32_t start_line, CodeLine line);

  runtimes::go::Table table_;
  CodePool& pool_;
  std::optional<std::uint64_t> function_data_;  ///< What the offsets of a function's data count from.
};

}  // namespace stacktap::report

// Builds the Profile of a text file.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "report/imports/line_reader.h"
#include "report/model/profile.h"
#include "report/model/stack_interner.h"
#include "report/model/string_table.h"
#include "report/model/total_table.h"

namespace stacktap::report {

/// A frame as a file gives it. What the file does not say is empty.
struct FrameText {
  std::string_view function;
  std::string_view module;
  std::uint64_t address = 0;
  std::string_view source;  ///< `file:line`.
  bool unnamed = false;     ///< `function` is a stand-in, whatever it looks like.
};

/// Its errors name the line that `lines` is at.
class ProfileAssembler {
 public:
  explicit ProfileAssembler(const LineReader& lines) : lines_(lines) {}

  /// Always a new location, so call it once for each distinct frame.
  Index add_location(const FrameText& frame);

  Index add_node(Index parent, Index location) { return stacks_.intern(parent, location); }
  void check_depth(std::size_t depth) const {
    if (depth > kMaxStackDepth) refuse_depth();
  }

  Index add_total(const Total& total);
  void multiply_weights(Index event, std::uint64_t factor);

  /// Its stacks and totals are empty until `finish`.
  [[nodiscard]] Run& run() { return profile_.run; }
  [[nodiscard]] Profile finish() &&;

 private:
  [[noreturn]] void refuse_depth() const;
  SourceLine add_source(std::string_view source);

  const LineReader& lines_;
  Profile profile_;
  StringTable modules_;
  StringTable files_;
  StringTable names_;
  StackInterner functions_;  ///< Numbers the pairs of a module and a name.
  StackInterner stacks_;
  TotalTable totals_;
};

}  // namespace stacktap::report

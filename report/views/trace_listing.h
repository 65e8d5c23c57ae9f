// A branch trace as text, laid out as by `perf script -F +brstackinsn,+srccode`.
#pragma once

#include <string>
#include <unordered_map>

#include "report/analysis/function_names.h"
#include "report/source/source_files.h"
#include "report/symbols/elf/disassembler.h"

namespace stacktap::report {

class TraceListing {
 public:
  /// All three must outlive this.
  TraceListing(const Profile& profile, const FunctionNames& names, SourceFiles& sources)
      : profile_(profile), names_(names), sources_(sources) {}

  /// Each line starts with a line break.
  [[nodiscard]] std::string describe(const Trace& trace);

 private:
  const std::string& instruction_line(Index location);
  const std::string& source_line(Index location);

  const Profile& profile_;
  const FunctionNames& names_;
  SourceFiles& sources_;
  Disassembler disassembler_;
  std::unordered_map<Index, std::string> instruction_lines_;  ///< By location, as is the next.
  std::unordered_map<Index, std::string> source_lines_;
};

}  // namespace stacktap::report

#include "report/views/trace_listing.h"

#include <fmt/core.h>

#include "report/model/traces.h"
#include "report/source/branches.h"
#include "report/symbols/elf/elf_file.h"
#include "report/text/printable.h"
#include "report/text/scanning.h"

namespace stacktap::report {

const std::string& TraceListing::instruction_line(Index location) {
  const auto [entry, is_new] = instruction_lines_.try_emplace(location);
  if (!is_new) return entry->second;
  const Location& place = profile_.locations[location];
  std::string text =
      disassembler_.decode(place.instruction, place.address, architecture_of(profile_, place.module)).text;
  if (text.empty()) text = place.instruction.empty() ? "(no binary)" : to_hex(place.instruction, " ");
  return entry->second = fmt::format("\n\t{:>16x}  {}", place.address, text);
}

const std::string& TraceListing::source_line(Index location) {
  const auto [entry, is_new] = source_lines_.try_emplace(location);
  const SourceLine line = line_of(profile_.locations[location], 0);
  if (!is_new || line.file == kNone || line.number == 0) return entry->second;
  const auto source = sources_.find(profile_.files[line.file]);
  const std::string code = printable_code(source ? source->line(line.number).value_or("") : "");
  return entry->second = trim_end(fmt::format("\n|{:<23}  {}", printable(brief_place(profile_, line)), trim(code)));
}

std::string TraceListing::describe(const Trace& trace) {
  std::string text;
  std::string_view shown_source;
  for (const Index& index : trace) {
    const Stretch& stretch = profile_.run.stretches[index];
    const bool is_last = &index == &trace.back();
    text += fmt::format("\n\t{}:", function_and_offset(profile_, names_, stretch.front()));
    const bool has_gap = !is_listed(profile_, stretch) && stretch.front() != stretch.back();
    for (std::size_t at = has_gap ? stretch.size() - 1 : 0; at + (is_last ? 1 : 0) < stretch.size(); ++at) {
      if (has_gap) text += fmt::format("\n\t{:>16}", "...");
      const std::string& source = source_line(stretch[at]);
      if (!source.empty() && source != shown_source) text += shown_source = source;
      text += instruction_line(stretch[at]);
    }
    if (!is_last) text += "  # taken";
  }
  return text;
}

}  // namespace stacktap::report

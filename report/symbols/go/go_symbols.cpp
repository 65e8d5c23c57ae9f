#include "report/symbols/go/go_symbols.h"

#include <array>

#include "report/model/profile.h"

namespace stacktap::report {
namespace {

using runtimes::go::Format;
constexpr std::uint32_t kInlineIndexProgram = 2;

struct InlinedCallOfGo112 {
  std::uint32_t parent_and_id, file, line, name, site;
};
struct InlinedCallOfGo120 {
  std::uint32_t id, name, site, start_line;
};

}  // namespace

GoSymbols::GoSymbols(const runtimes::go::TableLayout& layout, unwind::Memory& memory, CodePool& pool)
    : table_(layout, memory), pool_(pool), function_data_(find_function_data()) {}

// The field `gofunc` moves within `moduledata` while the table's format keeps its number. It is the one through which
// the first inlined call of many functions makes sense.
std::optional<std::uint64_t> GoSymbols::find_function_data() {
  constexpr std::uint64_t kFieldOfGo118 = 38;
  constexpr std::uint64_t kLastFieldTried = 48;
  constexpr std::size_t kFunctionsChecked = 32;
  constexpr std::uint32_t kFunctionsSearched = 4096;
  std::vector<Function> functions;
  for (std::uint32_t index = 0; index < kFunctionsSearched && functions.size() < kFunctionsChecked; ++index) {
    if (const auto function = table_.function(index); function && inline_tree_of(*function))
      functions.push_back(*function);
  }
  for (std::uint64_t field = kFieldOfGo118; field <= kLastFieldTried && !functions.empty(); ++field) {
    const auto data = table_.layout().has_addresses()
                          ? table_.layout().text
                          : table_.memory().at<std::uint64_t>(table_.layout().module_data + field * unwind::kWord);
    const auto makes_sense = [&](const Function& function) {
      const auto call = inlined_call(function, data, 0);
      return call && call->name != 0;
    };
    if (std::ranges::all_of(functions, makes_sense)) return data;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> GoSymbols::inline_tree_of(const Function& function) {
  const std::uint64_t index = table_.layout().format == Format::go12 ? 4 : 3;
  if (function.data_count <= index) return std::nullopt;
  const std::uint64_t list = function.lists + std::uint64_t{function.record.program_count} * sizeof(std::uint32_t);
  if (table_.layout().has_addresses()) {
    const auto address = table_.memory().at<std::uint64_t>(list + list % unwind::kWord + index * unwind::kWord);
    return address == 0 ? std::nullopt : std::optional(address);
  }
  const auto offset = table_.memory().at<std::uint32_t>(list + index * sizeof(std::uint32_t));
  return offset == UINT32_MAX ? std::nullopt : std::optional<std::uint64_t>(offset);
}

std::int32_t GoSymbols::inline_index_at(const Function& function, std::uint64_t address) {
  if (function.record.program_count <= kInlineIndexProgram) return -1;
  const auto program = table_.memory().at<std::uint32_t>(function.lists + kInlineIndexProgram * sizeof(std::uint32_t));
  return table_.value_at(function, program, address);
}

std::optional<GoSymbols::InlinedCall> GoSymbols::inlined_call(const Function& function, std::uint64_t data,
                                                              std::int32_t index) {
  const auto tree = inline_tree_of(function);
  if (!tree) return std::nullopt;
  unwind::MemoryReader& memory = table_.memory();
  InlinedCall call;
  if (table_.layout().format == Format::go120) {
    const auto record = memory.at<InlinedCallOfGo120>(data + *tree + index * sizeof(InlinedCallOfGo120));
    call = {record.name, record.start_line, function.code.start + record.site};
  } else {
    const auto record = memory.at<InlinedCallOfGo112>(data + *tree + index * sizeof(InlinedCallOfGo112));
    call = {record.name, 0, function.code.start + record.site};
  }
  // A caller comes before what is inlined into it, so no chain of them is a cycle.
  const auto names = table_.layout().names;
  const bool is_sound =
      call.name < names.size &&
      (call.name == 0 || table_.layout().format == Format::go12 || memory.byte_at(names.start + call.name - 1) == 0) &&
      function.code.contains(call.site) && inline_index_at(function, call.site) < index;
  return is_sound ? std::optional(call) : std::nullopt;
}

CodeLine GoSymbols::line_at(const Function& function, std::uint64_t address) {
  const runtimes::go::TableLayout& layout = table_.layout();
  const std::int32_t line = table_.value_at(function, function.record.lines, address);
  const std::int32_t file = table_.value_at(function, function.record.files, address);
  const std::uint64_t entry = (std::uint64_t{function.unit} + file) * sizeof(std::uint32_t);
  if (line < 0 || file < 0 || entry + sizeof(std::uint32_t) > layout.units.size) return {};
  std::array<char, kLongestGoName> buffer;
  const auto path = table_.text(layout.files, table_.memory().at<std::uint32_t>(layout.units.start + entry), buffer);
  return path.empty() ? CodeLine() : CodeLine{pool_.intern_file(std::string(path)), static_cast<std::uint32_t>(line)};
}

CodeFrame GoSymbols::frame(std::uint32_t name, std::uint32_t start_line, CodeLine line) {
  std::array<char, kLongestGoName> buffer;
  return {pool_.intern({.name = std::string(table_.text(table_.layout().names, name, buffer)),
                        .declared = {line.file, line.file != nullptr ? start_line : 0},
                        .language = kGoLanguage}),
          line};
}

// The table also lists C functions that Go's linker placed, and its last entry may reach past Go's code.
std::optional<GoSymbols::Function> GoSymbols::go_function_at(std::uint64_t address) {
  const auto function = table_.function_at(address);
  return function && table_.value_at(*function, function->record.frame_sizes, address) >= 0 ? function : std::nullopt;
}

std::optional<unwind::CodeRange> GoSymbols::function_at(std::uint64_t address) {
  const auto function = go_function_at(address);
  return function ? std::optional(function->code) : std::nullopt;
}

CodeFrames GoSymbols::frames_at(std::uint64_t address) {
  const auto function = go_function_at(address);
  if (!function) return {};
  CodeFrames frames;
  for (std::int32_t index = 0; (index = inline_index_at(*function, address)) >= 0;) {
    const auto call = function_data_ ? inlined_call(*function, *function_data_, index) : std::nullopt;
    if (!call || frames.size() == kMostInlinedGoCalls) return {frame(function->record.name, 0, {})};
    frames.push_back(frame(call->name, call->start_line, line_at(*function, address)));
    address = call->site;
  }
  frames.push_back(frame(function->record.name, function->start_line, line_at(*function, address)));
  return frames;
}

}  // namespace stacktap::report

#include "core/runtimes/go/table.h"

#include <algorithm>

namespace stacktap::runtimes::go {
namespace {

using unwind::kWord;

constexpr Address kMostDataSearched = 64U << 20U;
constexpr Address kLongestProgram = 1U << 20U;

// The format's number, two zeroes, and the sizes of the shortest instruction and of a pointer.
constexpr std::uint64_t kFormatOfGo118 = 0x0801'0000'ffff'fff0;
constexpr std::uint64_t kFormatOfGo120 = 0x0801'0000'ffff'fff1;

/// The runtime's `pcHeader`.
struct Header {
  std::uint64_t format, function_count, file_count, unused;
  Address names, units, files, programs, functions;  ///< From the header's own address.
};

/// The start of its `moduledata`.
struct ModuleData {
  struct Slice {
    Address start, length, capacity;
  };

  Address header;
  Slice names, units, files, programs, functions, entries;
  Address buckets, first_pc, end_pc, text;
};

/// The table has an entry for each function in order of address, and one more for the end of the last.
struct Entry {
  std::uint32_t code;
  std::uint32_t record;
};

std::optional<TableLayout> read_layout(const unwind::ElfModule& module, unwind::MemoryReader memory, Address address) {
  const auto data = memory.at<ModuleData>(address);
  const Address bias = module.segment_at(data.header, sizeof(Header), PF_R) != nullptr ? 0 : module.bias;
  if (module.segment_at(data.header + bias, sizeof(Header), PF_R) == nullptr) return std::nullopt;
  const auto header = memory.at<Header>(data.header + bias);
  bool is_sound = (header.format == kFormatOfGo118 || header.format == kFormatOfGo120) &&
                  header.function_count < data.functions.length / sizeof(Entry) && header.function_count < INT32_MAX &&
                  data.entries.length == header.function_count + 1;
  const auto part = [&](const ModuleData::Slice& slice, Address offset, Address size) {
    is_sound = is_sound && slice.start == data.header + offset && module.segment_at(slice.start + bias, size, PF_R);
    return TableLayout::Part{slice.start + bias, size};
  };
  // Linkers differ in what they give as the length of the units, so they end where the files start.
  const TableLayout layout{.module_data = address,
                           .text = data.text + bias,
                           .names = part(data.names, header.names, data.names.length),
                           .units = part(data.units, header.units, header.files - header.units),
                           .files = part(data.files, header.files, data.files.length),
                           .programs = part(data.programs, header.programs, data.programs.length),
                           .functions = part(data.functions, header.functions, data.functions.length),
                           .function_count = static_cast<std::uint32_t>(header.function_count),
                           .has_start_lines = header.format == kFormatOfGo120};
  return is_sound && module.segment_at(layout.text, 1, PF_X) != nullptr ? std::optional(layout) : std::nullopt;
}

}  // namespace

std::optional<TableLayout> find_table(const unwind::ElfModule& module, unwind::Memory& memory) {
  constexpr Address kLargestHeader = 256;
  const Elf64_Phdr* constants = module.segment_of_type(PT_GNU_RELRO);
  Address budget = kMostDataSearched;
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    Address start = segment.p_vaddr;
    if (constants != nullptr && start - constants->p_vaddr < constants->p_memsz)
      start = constants->p_vaddr + constants->p_memsz;
    const Address end = module.bias + segment.p_vaddr + segment.p_filesz;
    Address previous = 0;
    Address word = 0;
    // Its first two words point to the header, and to the names just after that.
    for (Address at = (module.bias + start) & ~(kWord - 1); at < end && budget > 0 && memory.read(at, word);
         at += kWord) {
      budget -= kWord;
      if (previous != 0 && word - previous - sizeof(Header) < kLargestHeader) {
        if (const auto layout = read_layout(module, unwind::MemoryReader(memory), at - kWord)) return layout;
      }
      previous = word;
    }
  }
  return std::nullopt;
}

Address Table::entry_of(std::uint32_t index) {
  return layout_.text + memory_.at<std::uint32_t>(layout_.functions.start + index * sizeof(Entry));
}

std::optional<Function> Table::function(std::uint32_t index) {
  constexpr std::uint8_t kTopFrame = 1;
  constexpr std::uint8_t kSpWrite = 2;
  struct Tail {
    std::uint8_t id, flags, unused, data_count;
  };

  if (index >= layout_.function_count) return std::nullopt;
  const auto entry = memory_.at<Entry>(layout_.functions.start + index * sizeof(Entry));
  Address at = layout_.functions.start + entry.record;
  Function function{index, {entry_of(index), entry_of(index + 1)}, memory_.at<Function::Record>(at)};
  at += sizeof function.record;
  if (layout_.has_start_lines) {
    function.start_line = memory_.at<std::uint32_t>(at);
    at += sizeof function.start_line;
  }
  const auto tail = memory_.at<Tail>(at);
  function.is_outermost = (tail.flags & kTopFrame) != 0;
  function.writes_sp = (tail.flags & kSpWrite) != 0;
  function.data_count = tail.data_count;
  function.lists = at + sizeof tail;
  const Address end =
      function.lists + (Address{function.record.program_count} + tail.data_count) * sizeof(std::uint32_t);
  const bool is_sound = function.record.entry == entry.code && end - layout_.functions.start <= layout_.functions.size;
  return is_sound ? std::optional(function) : std::nullopt;
}

std::optional<Function> Table::function_at(Address address) {
  std::uint32_t low = 0;
  for (std::uint32_t high = layout_.function_count; low < high;) {
    const std::uint32_t middle = low + (high - low) / 2;
    if (entry_of(middle) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const auto found = function(low - 1);
  return found && found->code.contains(address) ? found : std::nullopt;
}

// A program is pairs of varints: a change of the value, with its sign in the lowest bit, and for how many bytes it
// holds.
std::int32_t Table::value_at(const Function& function, std::uint32_t program, Address address) {
  const Address end = std::min(layout_.programs.size, program + kLongestProgram);
  Address at = program;
  const auto take_number = [&] {
    std::uint32_t number = 0;
    for (unsigned shift = 0; shift < 32 && at < end; shift += 7) {
      const std::uint8_t byte = memory_.byte_at(layout_.programs.start + at++);
      number |= (byte & 0x7fU) << shift;
      if (byte < 0x80) break;
    }
    return number;
  };
  std::uint32_t value = UINT32_MAX;
  for (Address pc = function.code.start; program != 0 && at < end;) {
    const bool is_first = at == program;
    const std::uint32_t change = take_number();
    if (change == 0 && !is_first) break;
    value += (change & 1U) != 0 ? ~(change >> 1U) : change >> 1U;
    pc += take_number();
    if (address < pc) return static_cast<std::int32_t>(value);
  }
  return -1;
}

std::string_view Table::text(TableLayout::Part part, Address offset, std::span<char> buffer) {
  std::size_t size = 0;
  for (; size < buffer.size() && offset + size < part.size; ++size) {
    buffer[size] = static_cast<char>(memory_.byte_at(part.start + offset + size));
    if (buffer[size] == '\0') break;
  }
  return {buffer.data(), size};
}

}  // namespace stacktap::runtimes::go

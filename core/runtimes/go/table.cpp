#include "core/runtimes/go/table.h"

#include <algorithm>

namespace stacktap::runtimes::go {
namespace {

using unwind::kWord;

constexpr Address kMostDataSearched = 64U << 20U;
constexpr Address kLongestProgram = 1U << 20U;

// The format's number, two zeroes, and the sizes of the shortest instruction and of a pointer. In the order of Format.
constexpr std::array<std::uint64_t, 4> kFormats{0x0801'0000'ffff'fffb, 0x0801'0000'ffff'fffa, 0x0801'0000'ffff'fff0,
                                                0x0801'0000'ffff'fff1};
constexpr Address kOldHeaderSize = 16;
constexpr Address kSmallestHeader = 64;

struct Slice {
  Address start, length, capacity;
};

/// The start of the runtime's `moduledata`. `entries` has the code and the record of each function in order of address,
/// and one more for the end of the last.
struct ModuleData {
  Address header;
  Slice names, units, files, programs, functions, entries;
  Address buckets, first_pc, end_pc, text;
};

/// Before Go 1.16 the table is one part, from whose start all offsets count.
struct OldModuleData {
  Slice table, entries, files;
};

std::optional<TableLayout> read_layout(const unwind::ElfModule& module, unwind::MemoryReader memory, Address address) {
  const auto header = memory.at<Address>(address);
  const Address bias = module.segment_at(header, kSmallestHeader, PF_R) != nullptr ? 0 : module.bias;
  if (module.segment_at(header + bias, kSmallestHeader, PF_R) == nullptr) return std::nullopt;
  const auto [format, count] = memory.at<std::array<std::uint64_t, 2>>(header + bias);
  const auto* known = std::ranges::find(kFormats, format);
  if (known == kFormats.end() || count >= INT32_MAX) return std::nullopt;

  TableLayout layout{.module_data = address,
                     .text = bias,
                     .function_count = static_cast<std::uint32_t>(count),
                     .format = static_cast<Format>(known - kFormats.begin())};
  bool is_sound = true;
  const auto part = [&](Address start, Address size) {
    is_sound = is_sound && module.segment_at(start + bias, size, PF_R) != nullptr;
    return TableLayout::Part{start + bias, size};
  };
  Slice entries{};
  if (layout.format == Format::go12) {
    const auto data = memory.at<OldModuleData>(address);
    layout.names = layout.files = layout.programs = layout.functions = part(header, data.table.length);
    layout.units = part(data.files.start, data.files.length * sizeof(std::uint32_t));
    entries = data.entries;
  } else {
    const auto data = memory.at<ModuleData>(address);
    // The header ends with the offset of each part.
    Address offset = header + bias + (layout.has_addresses() ? 3 : 4) * kWord;
    for (const Slice& slice : {data.names, data.units, data.files, data.programs, data.functions}) {
      is_sound = is_sound && slice.start == header + memory.at<Address>(offset);
      offset += kWord;
    }
    layout.names = part(data.names.start, data.names.length);
    // Linkers differ in what they give as the length of the units, so they end where the files start.
    layout.units = part(data.units.start, data.files.start - data.units.start);
    layout.files = part(data.files.start, data.files.length);
    layout.programs = part(data.programs.start, data.programs.length);
    layout.functions = part(data.functions.start, data.functions.length);
    if (!layout.has_addresses()) layout.text += data.text;
    entries = data.entries;
  }
  layout.entries = part(entries.start, count * (layout.has_addresses() ? 16 : 8)).start;
  return is_sound && entries.length == count + 1 ? std::optional(layout) : std::nullopt;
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
    std::array<Address, 3> earlier{};
    Address word = 0;
    // It starts with a pointer to the header. The next pointer, at once or after a slice, is to just after the header.
    for (Address at = (module.bias + start) & ~(kWord - 1); at < end && budget > 0 && memory.read(at, word);
         at += kWord) {
      budget -= kWord;
      for (const Address back : {1, 3}) {
        const Address size = word - earlier[back - 1];
        if (earlier[back - 1] == 0 || (back == 1 ? size - kSmallestHeader > kLargestHeader : size != kOldHeaderSize))
          continue;
        if (const auto layout = read_layout(module, unwind::MemoryReader(memory), at - back * kWord)) return layout;
      }
      earlier = {word, earlier[0], earlier[1]};
    }
  }
  return std::nullopt;
}

Address Table::field_at(Address address) {
  return layout_.has_addresses() ? memory_.at<Address>(address) : memory_.at<std::uint32_t>(address);
}

Address Table::entry_of(std::uint32_t index) {
  return layout_.text + field_at(layout_.entries + 2 * field_size() * index);
}

std::optional<Function> Table::function(std::uint32_t index) {
  constexpr std::uint8_t kSpWrite = 2;
  struct Tail {
    std::uint8_t id, flags, unused, data_count;
  };

  if (index >= layout_.function_count) return std::nullopt;
  const Address record = layout_.functions.start + field_at(layout_.entries + (2 * Address{index} + 1) * field_size());
  Address at = record + field_size();
  const auto take = [&]<class T>(T& value) {
    value = memory_.at<T>(at);
    at += sizeof value;
  };
  Function function{index, {entry_of(index), entry_of(index + 1)}};
  Tail tail{};
  take(function.record);
  if (layout_.format >= Format::go116) take(function.unit);
  if (layout_.format >= Format::go120) take(function.start_line);
  take(tail);
  function.writes_sp = (tail.flags & kSpWrite) != 0;
  function.data_count = tail.data_count;
  function.lists = at;
  const Address end =
      at + Address{function.record.program_count} * sizeof(std::uint32_t) + tail.data_count * field_size();
  const bool is_sound =
      layout_.text + field_at(record) == function.code.start && end - layout_.functions.start <= layout_.functions.size;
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

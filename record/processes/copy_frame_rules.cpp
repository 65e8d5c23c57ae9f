#include "record/processes/copy_frame_rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <zstd.h>

#include <algorithm>
#include <map>

#include "core/unwind/cfi.h"

namespace stacktap {
namespace {

using unwind::Address;

/// A function's rules, in a form that depends on no address.
struct FunctionRules {
  Address size;
  std::string common;  ///< The CIE, after its length.
  std::string instructions;
};
using RulesByStart = std::map<Address, FunctionRules>;

template <class Value>
void append_value(std::string& bytes, Value value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string_view bytes_between(const std::uint8_t* first, const std::uint8_t* last) {
  return {reinterpret_cast<const char*>(first), static_cast<std::size_t>(std::max<std::ptrdiff_t>(last - first, 0))};
}

/// Takes a value of a fixed-size encoding off `bytes`.
std::optional<Address> take_encoded(std::string_view& bytes, unsigned encoding) {
  const unsigned format = encoding & 7U;
  const std::size_t size = format == DW_EH_PE_absptr ? sizeof(Address) : std::size_t{1} << (format - 1);
  if (format == DW_EH_PE_uleb128 || size > sizeof(Address) || size > bytes.size()) return std::nullopt;
  Address value = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), size));
  const Address sign = (encoding & DW_EH_PE_signed) != 0 ? Address{1} << (8 * size - 1) : 0;
  return (value ^ sign) - sign;
}

/// How the FDEs of `cie` give their addresses.
unsigned address_encoding(const Dwarf_CIE& cie) {
  std::string_view data = bytes_between(cie.augmentation_data, cie.augmentation_data + cie.augmentation_data_size);
  for (const char letter : std::string_view(cie.augmentation)) {
    if (letter != 'R' && letter != 'L' && letter != 'P') continue;
    if (data.empty()) break;
    const auto encoding = static_cast<std::uint8_t>(data.front());
    data.remove_prefix(1);
    if (letter == 'R') return encoding;
    if (letter == 'P') take_encoded(data, encoding);
  }
  return DW_EH_PE_absptr;
}

std::string common_rules(const Dwarf_CIE& cie) {
  constexpr unsigned kLowBits = 0x7f;  // Each number takes one byte of LEB128 on every architecture.
  std::string bytes("\0\0\0\0\1zR\0", 8);
  for (const Dwarf_Word number :
       {cie.code_alignment_factor, static_cast<Dwarf_Word>(cie.data_alignment_factor), cie.return_address_register,
        Dwarf_Word{1}, Dwarf_Word{DW_EH_PE_pcrel | DW_EH_PE_sdata4}}) {
    bytes += static_cast<char>(number & kLowBits);
  }
  return bytes.append(bytes_between(cie.initial_instructions, cie.initial_instructions_end));
}

std::string unpacked_content(const report::ElfSection& section) {
  constexpr GElf_Word kZstd = 2;  // libelf unpacks it only since 0.189.
  constexpr std::size_t kMostBytes = std::size_t{256} << 20U;
  GElf_Chdr header{};
  if (gelf_getchdr(section.handle, &header) != nullptr) {
    if (header.ch_size > kMostBytes) return {};
    if (header.ch_type == kZstd) {
      const std::string_view packed = section.bytes().substr(std::min(sizeof header, section.bytes().size()));
      std::string bytes(header.ch_size, '\0');
      return ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size()) == bytes.size() ? bytes : "";
    }
    if (elf_compress(section.handle, 0, 0) < 0) return {};
  }
  if (section.name.starts_with(".z") && elf_compress_gnu(section.handle, 0, 0) < 0) return {};
  return std::string(section.bytes());
}

void add_rules(const report::ElfFile& file, const report::ElfSection& section, RulesByStart& rules) {
  std::string content = unpacked_content(section);
  Elf_Data data{.d_buf = content.data(), .d_type = ELF_T_BYTE, .d_version = EV_CURRENT, .d_size = content.size()};
  const auto* identity = reinterpret_cast<const unsigned char*>(elf_getident(file.get(), nullptr));
  const auto read = [&](Dwarf_Off offset, Dwarf_Off& next, Dwarf_CFI_Entry& entry) {
    return dwarf_next_cfi(identity, &data, section.name == ".eh_frame", offset, &next, &entry) == 0;
  };
  Dwarf_CFI_Entry entry{};
  for (Dwarf_Off offset = 0, next = 0; offset < content.size() && read(offset, next, entry); offset = next) {
    Dwarf_CFI_Entry common{};
    Dwarf_Off after_common = 0;
    if (dwarf_cfi_cie_p(&entry) || !read(entry.fde.CIE_pointer, after_common, common) || !dwarf_cfi_cie_p(&common))
      continue;
    std::string_view rest = bytes_between(entry.fde.start, entry.fde.end);
    const unsigned encoding = address_encoding(common.cie);
    const Address here = section.header.sh_addr + static_cast<Address>(rest.data() - content.data());
    const auto start = take_encoded(rest, encoding);
    const auto size = take_encoded(rest, encoding);
    if (common.cie.augmentation[0] == 'z' && !rest.empty()) {
      rest.remove_prefix(std::min<std::size_t>(1 + static_cast<std::uint8_t>(rest[0]), rest.size()));
    }
    // A linker leaves 0 or -1 for a function that it has dropped.
    if (!start || !size || *start == 0 || *start == ~Address{0} || *size == 0) continue;
    const bool is_relative = (encoding & 0x70U) == DW_EH_PE_pcrel;
    rules.try_emplace(*start + (is_relative ? here : 0),
                      FunctionRules{*size, common_rules(common.cie), std::string(rest)});
  }
}

bool has_index(const report::ElfFile& image) {
  const auto header = std::ranges::find(image.segments(), Elf64_Word{PT_GNU_EH_FRAME}, &GElf_Phdr::p_type);
  std::int32_t format = 0;
  if (header != image.segments().end())
    image.read_at(header->p_vaddr, sizeof format).copy(reinterpret_cast<char*>(&format), sizeof format);
  return unwind::is_searchable(format);
}

std::optional<report::ElfSection> debug_frames_of(const report::ElfFile& file) {
  const auto section = file.section(".debug_frame");
  return section ? section : file.section(".zdebug_frame");
}

/// Appends an entry with its length, and returns where it starts.
std::size_t append_entry(std::string& frames, std::string content) {
  const std::size_t start = frames.size();
  content.resize((content.size() + 3) / 4 * 4, DW_CFA_nop);
  append_value(frames, static_cast<std::uint32_t>(content.size()));
  frames += content;
  return start;
}

std::string write_table(const RulesByStart& rules) {
  const Address base = rules.begin()->first;
  std::string index;
  append_value(index, base);
  for (const std::size_t field : {std::size_t{unwind::kSearchableHeader}, std::size_t{0}, rules.size()}) {
    append_value(index, static_cast<std::uint32_t>(field));
  }
  const std::size_t header_size = index.size() - sizeof base + rules.size() * 2 * sizeof(std::uint32_t);
  std::string frames;
  std::map<std::string_view, std::size_t> commons;
  for (const auto& [start, function] : rules) {
    auto [common, is_new] = commons.try_emplace(function.common);
    if (is_new) common->second = append_entry(frames, function.common);
    // The FDE's fields are its length, the distance back to its CIE, its start and its size.
    const std::size_t here = frames.size();
    std::string entry;
    for (const Address field : {here + 4 - common->second, start - base - (header_size + here + 8), function.size}) {
      append_value(entry, static_cast<std::uint32_t>(field));
    }
    append_entry(frames, entry + '\0' + function.instructions);
    for (const Address field : {start - base, header_size + here})
      append_value(index, static_cast<std::uint32_t>(field));
  }
  index += frames;
  index.resize((index.size() + unwind::kWord - 1) / unwind::kWord * unwind::kWord);
  return index;
}

}  // namespace

std::string copy_frame_rules(const report::ElfFile& image, const report::WantedModule& module) {
  // Go's rules are wrong where its runtime switches stacks, and its frame pointers are right.
  if (image.section(".go.buildinfo")) return {};
  RulesByStart rules;
  if (const auto frames = image.section(".eh_frame"); frames && !has_index(image)) add_rules(image, *frames, rules);
  const auto file =
      debug_frames_of(image) || image.has_dwarf() ? image : report::DebugFiles().find_debug_file(module, &image);
  if (const auto frames = file ? debug_frames_of(*file) : std::nullopt) add_rules(*file, *frames, rules);
  return rules.empty() ? "" : write_table(rules);
}

}  // namespace stacktap

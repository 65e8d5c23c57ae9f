#include "report/symbols/elf/function_starts.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace stacktap::report {
namespace {

/// `.eh_frame_hdr` in the one encoding that linkers write. A sorted entry per FDE follows it.
struct SearchTableHeader {
  std::uint8_t version;
  std::uint8_t frame_pointer_encoding;
  std::uint8_t count_encoding;
  std::uint8_t entry_encoding;
  std::int32_t frame_pointer;
  std::uint32_t count;
};

/// Both fields count from the header's address.
struct SearchTableEntry {
  std::int32_t function;
  std::int32_t fde;
};

bool has_usual_encoding(const SearchTableHeader& header) {
  return header.version == 1 && header.frame_pointer_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
         header.count_encoding == DW_EH_PE_udata4 && header.entry_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

std::vector<std::uint64_t> read_search_table(Elf* elf, const GElf_Phdr& segment) {
  const Elf_Data* data =
      elf_getdata_rawchunk(elf, static_cast<std::int64_t>(segment.p_offset), segment.p_filesz, ELF_T_BYTE);
  SearchTableHeader header{};
  if (data == nullptr || data->d_size < sizeof header) return {};
  std::memcpy(&header, data->d_buf, sizeof header);
  if (!has_usual_encoding(header) || header.count > (data->d_size - sizeof header) / sizeof(SearchTableEntry))
    return {};

  const char* entries = static_cast<const char*>(data->d_buf) + sizeof header;
  std::vector<std::uint64_t> starts(header.count);
  for (std::size_t index = 0; index < starts.size(); ++index) {
    SearchTableEntry entry{};
    std::memcpy(&entry, entries + index * sizeof entry, sizeof entry);
    starts[index] = segment.p_vaddr + entry.function;
  }
  if (!std::ranges::is_sorted(starts)) return {};
  return starts;
}

}  // namespace

// libdw tells whether an FDE covers an address, but gives only the bounds of one of its rows: hence the search table.
FunctionStarts::FunctionStarts(const ElfFile& file) : cfi_(dwarf_getcfi_elf(file.get()), &dwarf_cfi_end) {
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_type == PT_GNU_EH_FRAME) starts_ = read_search_table(file.get(), segment);
  }
}

std::optional<std::uint64_t> FunctionStarts::find(std::uint64_t address) const {
  const auto next = std::ranges::upper_bound(starts_, address);
  Dwarf_Frame* frame = nullptr;
  if (next == starts_.begin() || dwarf_cfi_addrframe(cfi_.get(), address, &frame) != 0) return std::nullopt;
  std::free(frame);
  return *std::prev(next);
}

std::optional<std::uint64_t> FunctionStarts::next(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(starts_, address);
  return after == starts_.end() ? std::nullopt : std::optional(*after);
}

}  // namespace stacktap::report

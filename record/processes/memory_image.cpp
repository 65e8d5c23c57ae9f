#include "record/processes/memory_image.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string>

namespace stacktap {
namespace {

constexpr std::uint64_t kMostImageBytes = std::uint64_t{512} << 20U;

bool read_memory(const Fd& memory, std::uint64_t address, void* to, std::size_t size) {
  return pread(memory.get(), to, size, static_cast<off_t>(address)) == static_cast<ssize_t>(size);
}

/// The loader has added the load address to the entries that point to tables.
void undo_relocation(char* entries, std::size_t size, std::uint64_t bias) {
  for (std::size_t offset = 0; offset + sizeof(Elf64_Dyn) <= size; offset += sizeof(Elf64_Dyn)) {
    Elf64_Dyn entry;
    std::memcpy(&entry, entries + offset, sizeof entry);
    const auto tag = entry.d_tag;
    const bool is_table = tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH;
    if (is_table && entry.d_un.d_ptr >= bias) entry.d_un.d_ptr -= bias;
    std::memcpy(entries + offset, &entry, sizeof entry);
  }
}

/// The image whose header is at `start`, if `address` lies in its code or data.
std::string read_image(const Fd& memory, std::uint64_t start, std::uint64_t address) {
  Elf64_Ehdr header;
  if (!read_memory(memory, start, &header, sizeof header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return {};
  std::vector<Elf64_Phdr> segments(header.e_phnum);
  if (!read_memory(memory, start + header.e_phoff, segments.data(), segments.size() * sizeof(Elf64_Phdr))) return {};
  const auto first = std::ranges::find(segments, Elf64_Word{PT_LOAD}, &Elf64_Phdr::p_type);
  if (first == segments.end()) return {};
  const std::uint64_t bias = start - (first->p_vaddr - first->p_offset);

  std::string image;
  bool holds_address = false;
  for (const Elf64_Phdr& segment : segments) {
    holds_address |= segment.p_type == PT_LOAD && address - bias - segment.p_vaddr < segment.p_memsz;
    const bool is_constant = segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0;
    if (!is_constant && segment.p_type != PT_DYNAMIC) continue;
    if (segment.p_offset > kMostImageBytes || segment.p_filesz > kMostImageBytes - segment.p_offset) return {};
    image.resize(std::max(image.size(), segment.p_offset + segment.p_filesz));
    char* content = image.data() + segment.p_offset;
    if (!read_memory(memory, bias + segment.p_vaddr, content, segment.p_filesz)) return {};
    if (segment.p_type == PT_DYNAMIC) undo_relocation(content, segment.p_filesz, bias);
  }
  if (!holds_address || image.size() < sizeof header) return {};
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  std::memcpy(image.data(), &header, sizeof header);
  return image;
}

}  // namespace

Fd copy_module_image(pid_t tid, const std::vector<proc::Mapping>& mappings, std::uint64_t address) {
  const proc::Mapping* code = proc::mapping_at(mappings, address);
  const Fd memory = Fd::open(proc::path(tid, "mem"));
  if (code == nullptr || !memory) return {};
  // lld and mold put several segments in a small file's first page, so only the lowest such mapping is the start.
  const proc::Mapping* start = nullptr;
  for (auto index = code - mappings.data(); index >= 0; --index) {
    const proc::Mapping& mapping = mappings[index];
    if (mapping.path != code->path && !mapping.path.empty()) break;
    if (mapping.path != code->path) continue;
    if (mapping.offset != 0 && start != nullptr) break;
    if (mapping.offset == 0 && mapping.readable) start = &mapping;
  }
  const std::string image = start == nullptr ? "" : read_image(memory, start->start, address);
  return image.empty() ? Fd() : Fd::holding(image);
}

}  // namespace stacktap

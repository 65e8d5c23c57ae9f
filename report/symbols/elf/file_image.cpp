#include "report/symbols/elf/file_image.h"

#include <cstring>

namespace stacktap::report {

char* FileImage::word_at(unwind::Address address) {
  constexpr unwind::Address kPage = 4096;
  const Elf64_Phdr* segment = module().segment_at(address, 1, 0);
  if (segment == nullptr || address - segment->p_vaddr >= segment->p_filesz) return nullptr;
  const unwind::Address start = std::max(address - address % kPage, segment->p_vaddr);
  const auto [page, is_new] = pages_.try_emplace(start);
  if (is_new) page->second = file_.read_at(start, kPage);
  if (address - start >= page->second.size()) return nullptr;
  if (page->second.size() - (address - start) < unwind::kWord) page->second.resize(address - start + unwind::kWord);
  return &page->second[address - start];
}

bool FileImage::read(unwind::Address address, unwind::Address& value) {
  const char* word = word_at(address);
  if (word != nullptr) std::memcpy(&value, word, sizeof value);
  return word != nullptr;
}

void FileImage::relocate() {
  for (const ElfSection& section : file_.sections()) {
    const std::string_view bytes = section.header.sh_type == SHT_RELA ? section.bytes() : "";
    Elf64_Rela entry;
    for (std::size_t at = 0; at + sizeof entry <= bytes.size(); at += sizeof entry) {
      std::memcpy(&entry, &bytes[at], sizeof entry);
      const auto type = ELF64_R_TYPE(entry.r_info);
      char* word = type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE ? word_at(entry.r_offset) : nullptr;
      if (word != nullptr) std::memcpy(word, &entry.r_addend, sizeof entry.r_addend);
    }
  }
}

}  // namespace stacktap::report

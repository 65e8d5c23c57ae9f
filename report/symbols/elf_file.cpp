#include "report/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fmt/core.h>

namespace stacktap::report {

std::optional<ElfFile> ElfFile::borrow(int fd) {
  if (fd < 0) return std::nullopt;
  elf_version(EV_CURRENT);
  ElfFile file;
  // ELF_C_READ uses pread. A mapping would kill us with SIGBUS if a rebuild cut the file short meanwhile.
  file.elf_.reset(elf_begin(fd, ELF_C_READ, nullptr));
  if (elf_kind(file.get()) != ELF_K_ELF) return std::nullopt;
  return file;
}

std::optional<ElfFile> ElfFile::open_debug_file(const std::string& build_id) {
  // The id comes from the target, and becomes part of a path.
  if (build_id.size() < 4 || build_id.find_first_not_of("0123456789abcdef") != std::string::npos) return std::nullopt;
  const auto path = fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", build_id.substr(0, 2), build_id.substr(2));
  decltype(owned_file_) opened(std::fopen(path.c_str(), "re"), &std::fclose);
  if (!opened) return std::nullopt;
  auto file = borrow(fileno(opened.get()));
  if (!file || file->build_id() != build_id) return std::nullopt;
  file->owned_file_ = std::move(opened);
  return file;
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(get(), &bytes);
  std::string hex;
  for (ssize_t i = 0; i < size; ++i) hex += fmt::format("{:02x}", static_cast<const unsigned char*>(bytes)[i]);
  return hex;
}

std::vector<ElfSection> ElfFile::sections() const {
  std::vector<ElfSection> sections;
  std::size_t names = 0;
  if (elf_getshdrstrndx(get(), &names) != 0) return sections;
  for (Elf_Scn* handle = elf_nextscn(get(), nullptr); handle != nullptr; handle = elf_nextscn(get(), handle)) {
    ElfSection section{.handle = handle};
    if (gelf_getshdr(handle, &section.header) == nullptr) continue;
    if (const char* name = elf_strptr(get(), names, section.header.sh_name)) section.name = name;
    sections.push_back(section);
  }
  return sections;
}

}  // namespace stacktap::report

#include "report/symbols/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "report/files/untrusted_file.h"

namespace stacktap::report {
namespace {

/// libelf reads whole sections, so a larger file is mapped. A smaller one is not, because a mapping raises SIGBUS if
/// the file is cut short in the moment between `changed` and a read.
constexpr off_t kMostBytesRead = off_t{64} << 20U;

constexpr ssize_t kMostBuildIdBytes = 32;  // The store keeps no more.

}  // namespace

std::string_view ElfSection::bytes() const {
  const Elf_Data* data = elf_getdata(handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

ElfFile::State::~State() {
  elf_end(elf);
  if (fd >= 0) close(fd);
}

std::optional<ElfFile> ElfFile::begin(int fd, std::string bytes) {
  elf_version(EV_CURRENT);
  ElfFile file;
  State& state = *(file.state_ = std::make_shared<State>());
  state.fd = fd;
  state.bytes = std::move(bytes);
  if (!state.bytes.empty()) {
    state.elf = elf_memory(state.bytes.data(), state.bytes.size());
  } else if (fstat(fd, &state.opened) == 0) {
    state.elf = elf_begin(fd, state.opened.st_size > kMostBytesRead ? ELF_C_READ_MMAP_PRIVATE : ELF_C_READ, nullptr);
  }
  if (elf_kind(state.elf) != ELF_K_ELF) return std::nullopt;
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(state.elf, index, &segment) != nullptr; ++index) state.segments.push_back(segment);
  return file;
}

std::optional<ElfFile> ElfFile::borrow(int fd) { return begin(fcntl(fd, F_DUPFD_CLOEXEC, 0), {}); }

std::optional<ElfFile> ElfFile::open(const std::string& path, const std::optional<Credentials>& user,
                                     const std::string& root) {
  auto file = begin(open_as(user, path, root), {});
  if (file) file->state_->path = path;
  return file;
}

std::optional<ElfFile> ElfFile::from_bytes(std::string bytes) { return begin(-1, std::move(bytes)); }

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = std::min(dwelf_elf_gnu_build_id(get(), &bytes), kMostBuildIdBytes);
  return size > 0 ? to_hex({static_cast<const char*>(bytes), static_cast<std::size_t>(size)}) : "";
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

std::optional<ElfSection> ElfFile::section(std::string_view name) const {
  for (const ElfSection& section : sections()) {
    if (section.name == name && section.header.sh_type != SHT_NOBITS) return section;
  }
  return std::nullopt;
}

std::string ElfFile::read_at(std::uint64_t address, std::uint64_t size) const {
  for (const GElf_Phdr& segment : state_->segments) {
    const std::uint64_t offset = address - segment.p_vaddr;
    if (segment.p_type != PT_LOAD || offset >= segment.p_filesz) continue;
    const auto file_size = static_cast<std::uint64_t>(state_->opened.st_size);
    std::string bytes(std::min({size, segment.p_filesz - offset, file_size}), '\0');
    const ssize_t count = pread(state_->fd, bytes.data(), bytes.size(), static_cast<off_t>(segment.p_offset + offset));
    bytes.resize(std::max<ssize_t>(count, 0));
    return bytes;
  }
  return {};
}

std::uint32_t ElfFile::checksum() const {
  std::vector<Bytef> buffer(1U << 20U);
  uLong sum = 0;
  ssize_t count = 0;
  for (off_t offset = 0; (count = pread(state_->fd, buffer.data(), buffer.size(), offset)) > 0; offset += count) {
    sum = crc32(sum, buffer.data(), static_cast<uInt>(count));
  }
  return static_cast<std::uint32_t>(sum);
}

bool ElfFile::changed() const {
  struct stat now {};
  const struct stat& opened = state_->opened;
  return fstat(state_->fd, &now) == 0 &&
         (now.st_size != opened.st_size || now.st_mtim.tv_sec != opened.st_mtim.tv_sec ||
          now.st_mtim.tv_nsec != opened.st_mtim.tv_nsec);
}

std::string ElfFile::real_path() const {
  std::error_code missing;
  return std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", state_->fd), missing);
}

std::string to_hex(std::string_view bytes, std::string_view separator) {
  const std::span numbers(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  return fmt::format("{:02x}", fmt::join(numbers, separator));
}

}  // namespace stacktap::report

// Reads what decides whether the agent can load from an ELF file. Async-signal-safe.
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "core/arch/native/platform.h"

namespace stacktap {

/// `syscall(number, arguments...)` returns a negative number on failure, and must be no cancellation point.
template <class Syscall>
class ProgramElf {
 public:
  ProgramElf(const char* path, Syscall syscall) noexcept
      : syscall_(syscall), fd_(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  ~ProgramElf() {
    if (fd_ >= 0) syscall_(SYS_close, fd_);
  }
  ProgramElf(const ProgramElf&) = delete;
  ProgramElf& operator=(const ProgramElf&) = delete;

  [[nodiscard]] bool is_open() const noexcept { return fd_ >= 0; }

  /// At least `size` bytes from `offset` on, unless the file ends first. Valid until the next read.
  [[nodiscard]] std::string_view bytes_at(std::uint64_t offset, std::size_t size) noexcept {
    if (offset < start_ || offset - start_ > size_ || size_ - (offset - start_) < size) {
      start_ = offset;
      size_ =
          static_cast<std::size_t>(std::max(syscall_(SYS_pread64, fd_, window_.data(), window_.size(), offset), 0L));
    }
    return {window_.data() + (offset - start_), size_ - (offset - start_)};
  }

  [[nodiscard]] bool is_for_this_machine() noexcept {
    const auto header = read<Elf64_Ehdr>(0);
    return header && header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == kElfMachine;
  }

  /// Empty for a static program.
  [[nodiscard]] std::string_view interpreter() noexcept {
    const auto segment = find_segment([](const Elf64_Phdr& it) { return it.p_type == PT_INTERP; });
    const std::string_view text = segment ? bytes_at(segment->p_offset, segment->p_filesz) : "";
    return text.substr(0, text.find('\0'));
  }

  /// A position-independent Go program names a loader, and no library.
  [[nodiscard]] bool needs_library() noexcept { return dynamic_value(DT_NEEDED).has_value(); }

  /// `version` is a symbol version's name.
  [[nodiscard]] bool defines_version(std::string_view version) noexcept {
    constexpr int kMostEntries = 256;
    std::optional<std::uint64_t> offset = offset_in_dynamic(DT_VERDEF);
    const std::optional<std::uint64_t> names = offset_in_dynamic(DT_STRTAB);
    for (int count = 0; offset && names && count < kMostEntries; ++count) {
      const auto definition = read<Elf64_Verdef>(*offset);
      const auto name = definition ? read<Elf64_Verdaux>(*offset + definition->vd_aux) : std::nullopt;
      if (!name) break;
      if (bytes_at(*names + name->vda_name, version.size()).starts_with(version)) return true;
      if (definition->vd_next == 0) break;
      *offset += definition->vd_next;
    }
    return false;
  }

 private:
  template <class Record>
  std::optional<Record> read(std::uint64_t offset) noexcept {
    const std::string_view bytes = bytes_at(offset, sizeof(Record));
    if (bytes.size() < sizeof(Record)) return std::nullopt;
    Record record;
    __builtin_memcpy(&record, bytes.data(), sizeof record);
    return record;
  }

  template <class Matches>
  std::optional<Elf64_Phdr> find_segment(Matches matches) noexcept {
    const auto header = read<Elf64_Ehdr>(0);
    for (std::size_t i = 0; header && i < header->e_phnum; ++i) {
      const auto segment = read<Elf64_Phdr>(header->e_phoff + i * sizeof(Elf64_Phdr));
      if (!segment || matches(*segment)) return segment;
    }
    return std::nullopt;
  }

  std::optional<std::uint64_t> dynamic_value(Elf64_Sxword tag) noexcept {
    const auto dynamic = find_segment([](const Elf64_Phdr& it) { return it.p_type == PT_DYNAMIC; });
    for (std::uint64_t at = 0; dynamic && at < dynamic->p_filesz; at += sizeof(Elf64_Dyn)) {
      const auto entry = read<Elf64_Dyn>(dynamic->p_offset + at);
      if (!entry || entry->d_tag == DT_NULL) break;
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return std::nullopt;
  }

  /// Where in the file the dynamic section's entry `tag` points.
  std::optional<std::uint64_t> offset_in_dynamic(Elf64_Sxword tag) noexcept {
    const auto address = dynamic_value(tag);
    if (!address) return std::nullopt;
    const auto holder =
        find_segment([&](const Elf64_Phdr& it) { return it.p_type == PT_LOAD && *address - it.p_vaddr < it.p_filesz; });
    return holder ? std::optional(*address - holder->p_vaddr + holder->p_offset) : std::nullopt;
  }

  Syscall syscall_;
  long fd_;
  std::uint64_t start_ = 0;
  std::size_t size_ = 0;
  std::array<char, 2048> window_;
};

}  // namespace stacktap

// Whether `LD_PRELOAD` can bring the agent into a program. Async-signal-safe, since `exec` is.
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <string_view>

#include "core/base/fixed_text.h"
#include "core/options/plan.h"

namespace stacktap {

enum class ProgramKind : std::uint8_t {
  preloadable,
  missing,  ///< `exec` will fail.
  is_static,
  privileged,  ///< Set-user-ID, set-group-ID or with capabilities: the loader ignores `LD_PRELOAD`.
  foreign,     ///< For another CPU or C library, or unreadable.
};

inline constexpr std::string_view kGlibcLoader = "ld-linux-x86-64.so.2";

using PathText = FixedText<1024>;

/// Finds `name` as `execvp` does. `search_path` is the value of PATH, or null.
[[nodiscard]] inline bool find_program(std::string_view name, const char* search_path, PathText& found) noexcept {
  std::string_view directories = search_path != nullptr ? search_path : "/bin:/usr/bin";
  if (name.find('/') != std::string_view::npos) return (found << name).whole();
  for (bool last = false; !last;) {
    last = directories.find(':') == std::string_view::npos;
    const std::string_view directory = take_item(directories, ':');
    found.clear();
    found << directory << (directory.empty() ? "" : "/") << name;
    struct stat file {};
    if (found.whole() && access(found.c_str(), X_OK) == 0 && stat(found.c_str(), &file) == 0 && S_ISREG(file.st_mode)) {
      return true;
    }
  }
  return false;
}

/// `read_at(buffer, size, offset)` reads the file, and says whether it got that many bytes.
template <class ReadAt>
[[nodiscard]] ProgramKind kind_of_elf(const Elf64_Ehdr& header, ReadAt read_at) noexcept {
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64) return ProgramKind::foreign;
  for (unsigned i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    if (!read_at(&segment, sizeof segment, header.e_phoff + i * sizeof segment)) return ProgramKind::foreign;
    if (segment.p_type != PT_INTERP) continue;
    std::array<char, kGlibcLoader.size()> end{};
    const bool read = read_at(end.data(), end.size(), segment.p_offset + segment.p_filesz - 1 - end.size());
    return read && std::string_view(end.data(), end.size()) == kGlibcLoader ? ProgramKind::preloadable
                                                                            : ProgramKind::foreign;
  }
  return ProgramKind::is_static;
}

[[nodiscard]] inline bool gains_privileges(const char* path, const struct stat& file) noexcept {
  const uid_t user = (file.st_mode & S_ISUID) != 0 ? file.st_uid : geteuid();
  const gid_t group = (file.st_mode & S_ISGID) != 0 ? file.st_gid : getegid();
  return user != getuid() || group != getgid() || (user != 0 && getxattr(path, "security.capability", nullptr, 0) > 0);
}

/// Follows a script to its interpreter. `syscall(number, arguments...)` must be no cancellation point.
template <class Syscall>
[[nodiscard]] ProgramKind kind_of_program(const char* path, Syscall syscall) noexcept {
  constexpr int kMostInterpreters = 5;
  union {
    std::array<char, 256> text;
    Elf64_Ehdr header;
  } start{};
  for (int depth = 0; depth < kMostInterpreters; ++depth) {
    struct stat file {};
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || (file.st_mode & 0111U) == 0) return ProgramKind::missing;
    if (std::string_view(path).ends_with(kGlibcLoader)) return ProgramKind::preloadable;
    const bool privileged = gains_privileges(path, file);
    const long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return privileged ? ProgramKind::privileged : ProgramKind::foreign;
    const long size = std::max(syscall(SYS_pread64, fd, start.text.data(), start.text.size() - 1, 0), 0L);
    const std::string_view text(start.text.data(), static_cast<std::size_t>(size));
    ProgramKind kind = ProgramKind::preloadable;  // `execvp` and shells give a file without a header to /bin/sh.
    if (text.starts_with(ELFMAG)) {
      kind = privileged ? ProgramKind::privileged : kind_of_elf(start.header, [&](void* into, long count, long at) {
        return syscall(SYS_pread64, fd, into, count, at) == count;
      });
    }
    syscall(SYS_close, fd);
    if (!text.starts_with("#!")) return kind;
    const std::size_t first = std::min(text.find_first_not_of(" \t", 2), text.size());
    start.text[std::min(text.find_first_of(" \t\n", first), text.size())] = '\0';
    path = &start.text[first];
  }
  return ProgramKind::missing;
}

}  // namespace stacktap

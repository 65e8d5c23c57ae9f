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

#include "core/arch/native/system_calls.h"
#include "core/base/fixed_text.h"
#include "core/options/plan.h"
#include "core/protocol/program_elf.h"

namespace stacktap {

enum class ProgramKind : std::uint8_t {
  preloadable,
  missing,  ///< `exec` will fail.
  is_static,
  privileged,  ///< Set-user-ID, set-group-ID or with capabilities: the loader ignores `LD_PRELOAD`.
  foreign,     ///< For another CPU or C library, or unreadable.
  old_glibc,   ///< Before 2.28, or of a version that cannot be told.
};

using PathText = FixedText<1024>;

/// Finds `name` as `execvp` does. `search_path` is the value of PATH, or null. A relative path gets `start` in front.
[[nodiscard]] inline bool find_program(std::string_view name, const char* search_path, PathText& found,
                                       std::string_view start = {}) noexcept {
  std::string_view directories = search_path != nullptr ? search_path : "/bin:/usr/bin";
  if (name.find('/') != std::string_view::npos) return (found << (name.starts_with('/') ? "" : start) << name).whole();
  for (bool last = false; !last;) {
    last = directories.find(':') == std::string_view::npos;
    const std::string_view directory = take_item(directories, ':');
    found.clear();
    found << (directory.starts_with('/') ? "" : start) << directory << (directory.empty() ? "" : "/") << name;
    struct stat file {};
    if (found.whole() && access(found.c_str(), X_OK) == 0 && stat(found.c_str(), &file) == 0 && S_ISREG(file.st_mode)) {
      return true;
    }
  }
  return false;
}

/// The loader names its version only since 2.35. Before that libc does, which lies beside the loader's real file.
template <class Syscall>
[[nodiscard]] ProgramKind kind_of_loader(std::string_view loader, Syscall syscall) noexcept {
  constexpr int kMostLinks = 8;
  PathText path;
  path << loader;
  if (old_call::access(syscall, path.c_str(), F_OK) != 0) return ProgramKind::missing;
  if (ProgramElf(path.c_str(), syscall).defines_version("GLIBC_2.35")) return ProgramKind::preloadable;
  const auto replace_name = [&path](std::string_view name) {
    PathText beside;
    path = beside << path.view().substr(0, name.starts_with('/') ? 0 : path.view().rfind('/') + 1) << name;
  };
  std::array<char, 512> link{};
  for (int links = 0; links < kMostLinks; ++links) {
    const long size = old_call::readlink(syscall, path.c_str(), link);
    if (size <= 0) break;
    replace_name({link.data(), static_cast<std::size_t>(size)});
  }
  replace_name("libc.so.6");
  for (const char* candidate : {path.c_str(), kUsualLibcs[0], kUsualLibcs[1]}) {
    ProgramElf libc(candidate, syscall);
    if (libc.is_open()) return libc.defines_version("GLIBC_2.28") ? ProgramKind::preloadable : ProgramKind::old_glibc;
    if (!loader.starts_with("/lib")) break;  // A private loader does not use the system's libc.
  }
  return ProgramKind::old_glibc;
}

[[nodiscard]] inline bool gains_privileges(const char* path, const struct stat& file) noexcept {
  const uid_t user = (file.st_mode & S_ISUID) != 0 ? file.st_uid : geteuid();
  const gid_t group = (file.st_mode & S_ISGID) != 0 ? file.st_gid : getegid();
  return user != getuid() || group != getgid() || (user != 0 && getxattr(path, "security.capability", nullptr, 0) > 0);
}

/// Follows a script to its interpreter. `syscall(number, arguments...)` must be no cancellation point.
template <class Syscall>
[[nodiscard]] ProgramKind kind_of_program(const char* path, Syscall syscall) noexcept {
  constexpr int kMostInterpreters = 6;
  constexpr std::size_t kLongestFirstLine = 256;
  PathText next;
  for (int depth = 0; depth < kMostInterpreters; ++depth, path = next.c_str()) {
    struct stat status {};
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || (status.st_mode & 0111U) == 0)
      return ProgramKind::missing;
    if (std::string_view(path).ends_with(kGlibcLoader)) return kind_of_loader(path, syscall);
    const bool privileged = gains_privileges(path, status);
    {
      ProgramElf file(path, syscall);
      if (!file.is_open()) return privileged ? ProgramKind::privileged : ProgramKind::foreign;
      next.clear();
      std::string_view start = file.bytes_at(0, kLongestFirstLine).substr(0, kLongestFirstLine);
      if (start.starts_with("#!")) {
        start.remove_prefix(std::min(start.find_first_not_of(" \t", 2), start.size()));
        next << start.substr(0, start.find_first_of(" \t\n"));
        continue;
      }
      if (!start.starts_with(ELFMAG)) {
        // `execvp` and shells give text to /bin/sh. Anything else is for an interpreter that only the kernel knows.
        if (start.substr(0, start.find('\n')).find('\0') != std::string_view::npos) return ProgramKind::foreign;
        next << "/bin/sh";
        continue;
      }
      if (privileged) return ProgramKind::privileged;
      if (!file.is_for_this_machine()) return ProgramKind::foreign;
      next << file.interpreter();
      if (next.view().ends_with(kGlibcLoader) && !file.needs_library()) return ProgramKind::is_static;
    }
    if (next.view().empty()) return ProgramKind::is_static;
    return next.view().ends_with(kGlibcLoader) ? kind_of_loader(next.view(), syscall) : ProgramKind::foreign;
  }
  return ProgramKind::missing;
}

}  // namespace stacktap

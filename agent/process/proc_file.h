// Reads the start of a small file, with no call that a program's hooks could see.
#pragma once

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "agent/sample/kernel.h"

namespace stacktap::agent {

using FileStart = std::array<char, 256>;

/// Empty if it cannot be read.
inline std::string_view read_start_of(const char* path, FileStart& buffer) noexcept {
  const long fd = raw_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const long size = raw_syscall(SYS_read, fd, buffer.data(), buffer.size());
  raw_syscall(SYS_close, fd);
  return {buffer.data(), static_cast<std::size_t>(std::max(size, 0L))};
}

}  // namespace stacktap::agent

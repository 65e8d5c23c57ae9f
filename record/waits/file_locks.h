// Who holds the file lock that a thread waits for.
#pragma once

#include <optional>

#include "record/remote/remote_process.h"
#include "record/waits/descriptors.h"

namespace stacktap {

struct FileLock {
  /// `flock` locks conflict only with each other.
  enum class Kind : std::uint8_t { flock, posix, open_file };

  Kind kind = Kind::flock;
  bool is_exclusive = false;
  std::uint64_t first = 0;
  std::uint64_t last = UINT64_MAX;
  std::uint64_t inode = 0;
  std::uint64_t device = 0;  ///< This and the next only of a lock that is held.
  pid_t taken_by = 0;        ///< That process may have ended, and left the lock to its children.

  [[nodiscard]] bool conflicts_with(const FileLock& other) const;
  bool operator==(const FileLock&) const = default;
};

/// The locks that are held, of those in /proc/locks or in a file of `fdinfo`.
[[nodiscard]] std::vector<FileLock> parse_file_locks(std::string_view text);

/// What `call` asks for; nullopt unless it is one that waits for a file lock.
[[nodiscard]] std::optional<FileLock> wanted_file_lock(pid_t tid, const proc::BlockedAt& call, RemoteMemory& memory);

/// The processes that hold a lock which conflicts with `wanted`, a request of process `pid` through `descriptor`.
[[nodiscard]] std::vector<pid_t> holders_of(const FileLock& wanted, pid_t pid, Descriptor descriptor,
                                            Descriptors& descriptors);

}  // namespace stacktap

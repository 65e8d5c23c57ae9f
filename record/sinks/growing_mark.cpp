#include "record/sinks/growing_mark.h"

#include <filesystem>

#include "record/system/clock.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

constexpr unsigned kPidBits = 22;

/// The mark is a lock on one byte far past the end, whose offset has the pid and its namespace.
struct flock lock_of_pids(short type, pid_t first, off_t count) {
  const std::uint64_t base = std::uint64_t{1} << 62U | (proc::own_pid_namespace() & UINT32_MAX) << kPidBits;
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(base) + first, .l_len = count};
}

}  // namespace

void mark_as_growing(const Fd& file, pid_t pid) {
  constexpr off_t kPids = off_t{1} << kPidBits;
  // The new mark comes first, so that there is always one.
  for (struct flock lock : {lock_of_pids(pid != 0 ? F_WRLCK : F_UNLCK, pid, 1), lock_of_pids(F_UNLCK, -1, pid + 1),
                            lock_of_pids(F_UNLCK, pid + 1, kPids)}) {
    fcntl(file.get(), F_OFD_SETLK, &lock);
  }
}

void await_last_part(const std::string& path) {
  constexpr std::uint64_t kLongestWait = 30 * kSecond;
  std::error_code left_to_the_read;
  if (!std::filesystem::is_regular_file(path, left_to_the_read)) return;
  const Fd file = Fd::open(path, O_RDONLY | O_NONBLOCK);
  const struct flock all = lock_of_pids(F_RDLCK, 0, off_t{1} << kPidBits);
  for (const std::uint64_t start = now(); now() - start < kLongestWait; sleep_for(10 * kMillisecond)) {
    struct flock found = all;
    if (fcntl(file.get(), F_OFD_GETLK, &found) != 0 || found.l_type == F_UNLCK || found.l_len != 1) return;
    if (proc::living_thread(static_cast<pid_t>(found.l_start - all.l_start)) != 0) return;
  }
}

}  // namespace stacktap

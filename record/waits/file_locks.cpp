#include "record/waits/file_locks.h"

#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "record/waits/words.h"

namespace stacktap {

bool FileLock::conflicts_with(const FileLock& other) const {
  return inode == other.inode && (kind == Kind::flock) == (other.kind == Kind::flock) &&
         (is_exclusive || other.is_exclusive) && first <= other.last && other.first <= last;
}

// `1: POSIX  ADVISORY  WRITE 412 08:01:5678 0 EOF`, after `lock:` in `fdinfo`. A waiter has `->` before the kind.
std::vector<FileLock> parse_file_locks(std::string_view text) {
  enum Column : std::uint8_t { kKind = 1, kAccess = 3, kPid, kFile, kFirst, kLast, kCount };
  constexpr std::array<std::string_view, 3> kKinds{"FLOCK", "POSIX", "OFDLCK"};
  std::vector<FileLock> locks;
  for_each_line(text, [&](Words words) {
    if (!words.empty() && words.front() == "lock:") words.erase(words.begin());
    const auto* kind = words.size() == kCount ? std::ranges::find(kKinds, words[kKind]) : kKinds.end();
    if (kind == kKinds.end()) return;
    const auto high = static_cast<unsigned>(number_in(take_item(words[kFile], ':'), 16));
    const auto low = static_cast<unsigned>(number_in(take_item(words[kFile], ':'), 16));
    locks.push_back({static_cast<FileLock::Kind>(kind - kKinds.begin()), words[kAccess] == "WRITE",
                     number_in(words[kFirst]), words[kLast] == "EOF" ? UINT64_MAX : number_in(words[kLast]),
                     number_in(words[kFile]), makedev(high, low), static_cast<pid_t>(number_in(words[kPid]))});
  });
  return locks;
}

std::optional<FileLock> wanted_file_lock(pid_t tid, const proc::BlockedAt& call, RemoteMemory& memory) {
  const auto command = static_cast<int>(call.arguments[1]);
  const bool is_flock = call.number == SYS_flock && (command == LOCK_EX || command == LOCK_SH);
  if (!is_flock && (call.number != SYS_fcntl || (command != F_SETLKW && command != F_OFD_SETLKW))) return std::nullopt;
  const Descriptor descriptor{tid, static_cast<int>(call.arguments[0])};
  const std::string info = descriptor.info();
  // On some file systems, locks go by another number than `stat` gives.
  const std::uint64_t inode = info_number(info, "ino");
  FileLock lock{.is_exclusive = command == LOCK_EX, .inode = inode != 0 ? inode : descriptor.status().stx_ino};
  if (is_flock) return lock;

  const auto request = memory.value_at<struct flock>(call.arguments[2]);
  if (request.l_type == F_UNLCK) return std::nullopt;
  lock.kind = command == F_SETLKW ? FileLock::Kind::posix : FileLock::Kind::open_file;
  lock.is_exclusive = request.l_type == F_WRLCK;
  auto start = static_cast<std::uint64_t>(request.l_start);
  if (request.l_whence == SEEK_CUR) start += info_number(info, "pos");
  if (request.l_whence == SEEK_END) start += descriptor.status().stx_size;
  const std::uint64_t end = start + static_cast<std::uint64_t>(request.l_len);
  lock.first = request.l_len < 0 ? end : start;
  if (request.l_len != 0) lock.last = (request.l_len < 0 ? start : end) - 1;
  return lock;
}

std::vector<pid_t> holders_of(const FileLock& wanted, pid_t pid, Descriptor descriptor, Descriptors& descriptors) {
  const std::vector<FileLock> own = parse_file_locks(descriptor.info());
  std::vector<pid_t> holders;
  const auto consider = [&](const FileLock& held, pid_t holder) {
    const bool is_own = held.kind == wanted.kind &&
                        (held.kind == FileLock::Kind::posix ? holder == pid : std::ranges::count(own, held) != 0);
    if (held.conflicts_with(wanted) && !is_own && std::ranges::count(holders, holder) == 0) holders.push_back(holder);
  };
  for (const Descriptor other : descriptors.namesakes(descriptor)) {
    for (const FileLock& held : parse_file_locks(other.info())) consider(held, other.process);
  }
  if (!holders.empty() || !descriptors.searches_all()) return holders;

  // Another user's, or opened by another name. Reading this holds up every file lock of the machine for a moment.
  const struct statx file = descriptor.status();
  for (const FileLock& held : parse_file_locks(proc::read_file("/proc/locks"))) {
    if (held.device == makedev(file.stx_dev_major, file.stx_dev_minor) && proc::living_thread(held.taken_by) != 0)
      consider(held, held.taken_by);
  }
  return holders;
}

}  // namespace stacktap

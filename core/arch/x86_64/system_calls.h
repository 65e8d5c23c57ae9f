// The old system calls that x86-64 has, and newer architectures have not.
#pragma once

#include <poll.h>
#include <sys/syscall.h>

#include <span>

namespace stacktap::old_call {

/// For telling which call a thread makes.
enum Number : long {  // NOLINT(performance-enum-size): as `syscall` takes it.
  kCreat = SYS_creat,
  kEpollWait = SYS_epoll_wait,
  kFork = SYS_fork,
  kLstat = SYS_lstat,
  kOpen = SYS_open,
  kPause = SYS_pause,
  kPoll = SYS_poll,
  kRename = SYS_rename,
  kSelect = SYS_select,
  kStat = SYS_stat,
  kUnlink = SYS_unlink,
  kVfork = SYS_vfork,
};

// Each makes its call by `syscall(number, arguments...)`.
long access(auto syscall, const char* path, int mode) noexcept { return syscall(SYS_access, path, mode); }
long dup2(auto syscall, long from, int to) noexcept { return syscall(SYS_dup2, from, to); }
long readlink(auto syscall, const char* path, std::span<char> into) noexcept {
  return syscall(SYS_readlink, path, into.data(), into.size());
}
long poll(auto syscall, std::span<pollfd> files, int milliseconds) noexcept {
  return syscall(SYS_poll, files.data(), files.size(), milliseconds);
}

}  // namespace stacktap::old_call

/// Rows of `seccomp::kCalls`.
#define STACKTAP_NATIVE_CALLS                                                                        \
  STACKTAP_CALL(access, kLoading), STACKTAP_CALL(readlink, kLoading), STACKTAP_CALL(poll, kService), \
      STACKTAP_CALL(stat, kOldLoading)

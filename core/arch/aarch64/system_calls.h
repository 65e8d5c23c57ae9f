// aarch64 has none of the old system calls. Newer ones do their work.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#include <ctime>
#include <span>

namespace stacktap::old_call {

/// No thread is ever in one of these.
enum Number : long {  // NOLINT(performance-enum-size): as `syscall` takes it.
  kCreat = -1000,
  kEpollWait,
  kFork,
  kLstat,
  kOpen,
  kPause,
  kPoll,
  kRename,
  kSelect,
  kStat,
  kUnlink,
  kVfork,
};

// Each makes its call by `syscall(number, arguments...)`.
long access(auto syscall, const char* path, int mode) noexcept { return syscall(SYS_faccessat, AT_FDCWD, path, mode); }
long dup2(auto syscall, long from, int to) noexcept { return from == to ? to : syscall(SYS_dup3, from, to, 0); }
long readlink(auto syscall, const char* path, std::span<char> into) noexcept {
  return syscall(SYS_readlinkat, AT_FDCWD, path, into.data(), into.size());
}
long poll(auto syscall, std::span<pollfd> files, int milliseconds) noexcept {
  timespec limit{milliseconds / 1000, milliseconds % 1000 * 1'000'000L};
  return syscall(SYS_ppoll, files.data(), files.size(), milliseconds >= 0 ? &limit : nullptr, nullptr, 0);
}

}  // namespace stacktap::old_call

/// Rows of `seccomp::kCalls`. A null pointer would make `ppoll` wait for ever.
#define STACKTAP_NATIVE_CALLS                                                                                \
  STACKTAP_CALL(faccessat, kLoading, {AT_FDCWD}), STACKTAP_CALL(readlinkat, kLoading, {AT_FDCWD}),           \
      STACKTAP_CALL(ppoll, kSampling | kService, {0, 0, 1}), STACKTAP_CALL(fcntl, kSampling, {-1, F_GETFL}), \
      STACKTAP_CALL(getcpu, kSampling)

#include "record/remote/stop_effects.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <fmt/core.h>

#include <climits>

#include "core/arch/native/system_calls.h"

namespace stacktap {
namespace {

struct stat file_of(pid_t tid, std::uint64_t fd) {
  struct stat file {};
  stat(proc::path(tid, fmt::format("fd/{}", static_cast<int>(fd))).c_str(), &file);
  return file;
}

StopEffect effect_on_read(const struct stat& file) {
  constexpr unsigned kMemoryDevices = 1;  // /dev/zero and /dev/urandom fill the whole buffer unless a signal comes.
  if (S_ISCHR(file.st_mode) && major(file.st_rdev) == kMemoryDevices) return StopEffect::short_count;
  return S_ISSOCK(file.st_mode) ? StopEffect::restarts_timer : StopEffect::none;
}

StopEffect effect_on_write(const struct stat& file, std::uint64_t size) {
  const bool whole = S_ISREG(file.st_mode) || (S_ISFIFO(file.st_mode) && size <= PIPE_BUF);
  return whole ? StopEffect::none : StopEffect::short_count;
}

}  // namespace

StopEffect effect_of_stop(pid_t tid, const proc::BlockedAt& call) {
  const auto& arguments = call.arguments;
  switch (call.number) {
    case -1:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case old_call::kPoll:
    case SYS_ppoll:
    case old_call::kSelect:
    case SYS_pselect6:
    case SYS_futex:
    case old_call::kPause:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
    case SYS_openat:
      return StopEffect::none;
    case old_call::kEpollWait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_accept:
    case SYS_accept4:
      return StopEffect::restarts_timer;
    case SYS_io_getevents:
      return arguments[1] <= 1 ? StopEffect::restarts_timer : StopEffect::unknown;
    case SYS_io_uring_enter:
      if (static_cast<unsigned>(arguments[2]) > 1) return StopEffect::unknown;
      return static_cast<unsigned>(arguments[1]) == 0 ? StopEffect::restarts_timer : StopEffect::short_count;
    case SYS_read:
      return effect_on_read(file_of(tid, arguments[0]));
    case SYS_readv:
      return S_ISCHR(file_of(tid, arguments[0]).st_mode) ? StopEffect::unknown : StopEffect::restarts_timer;
    case SYS_recvfrom:
      return (arguments[3] & MSG_WAITALL) == 0 ? StopEffect::restarts_timer
             : (arguments[3] & MSG_PEEK) == 0  ? StopEffect::short_count
                                               : StopEffect::unknown;
    case SYS_recvmsg:
      return (arguments[2] & MSG_WAITALL) == 0 ? StopEffect::restarts_timer : StopEffect::unknown;
    case SYS_write:
    case SYS_sendto:
      return effect_on_write(file_of(tid, arguments[0]), arguments[2]);
    default:
      return StopEffect::unknown;
  }
}

bool hides_signal_mask(const proc::BlockedAt& call) {
  switch (call.number) {
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
      return true;
    case SYS_ppoll:
      return call.arguments[3] != 0;
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_uring_enter:
      return call.arguments[4] != 0;
    case SYS_pselect6:
      return call.arguments[5] != 0;
    default:
      return false;
  }
}

bool waits_for_lock(const proc::BlockedAt& call) {
  // glibc's locks wait without a timeout. Conditions, semaphores and joins use FUTEX_WAIT_BITSET.
  return call.number == SYS_futex && (call.arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET;
}

}  // namespace stacktap

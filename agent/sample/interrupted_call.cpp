#include "agent/sample/interrupted_call.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "agent/sample/signal_sharing.h"
#include "agent/sample/thread_setup.h"
#include "core/arch/native/signal_context.h"
#include "core/arch/native/system_calls.h"
#include "core/options/plan.h"

namespace stacktap::agent {
namespace {

/// The calls that SA_RESTART decides about. Others, such as `fork` and a lock that inherits priority, always restart.
bool is_interruptible(long number, const ucontext_t& context) noexcept {
  static constexpr std::array<long, 30> kSleepers{
      SYS_read,     SYS_readv,       SYS_preadv2, SYS_write,        SYS_writev,          SYS_pwritev2,
      SYS_ioctl,    old_call::kOpen, SYS_openat,  SYS_openat2,      old_call::kCreat,    SYS_wait4,
      SYS_waitid,   SYS_accept,      SYS_accept4, SYS_connect,      SYS_recvfrom,        SYS_recvmsg,
      SYS_recvmmsg, SYS_sendto,      SYS_sendmsg, SYS_sendmmsg,     SYS_flock,           SYS_fcntl,
      SYS_splice,   SYS_vmsplice,    SYS_tee,     SYS_mq_timedsend, SYS_mq_timedreceive, SYS_sendfile};
  if (number != SYS_futex) return std::ranges::find(kSleepers, number) != kSleepers.end();
  const long command = call_arguments(context)[1] & FUTEX_CMD_MASK;
  return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
}

bool is_unready(long descriptor, short events) noexcept {
  std::array<pollfd, 1> file{{{static_cast<int>(descriptor), events}}};
  return (raw_syscall(SYS_fcntl, descriptor, F_GETFL) & O_NONBLOCK) == 0 && old_call::poll(kRawSyscall, file, 0) <= 0;
}

/// For an interruptible call that may not have begun. If it would sleep, the signal could as well have come a moment
/// later, and ended it. If not, it can as well have come a moment earlier.
bool would_sleep(long number, const ucontext_t& context) noexcept {
  const auto [first, second, third, fourth] = call_arguments(context);
  struct stat file {};
  switch (number) {
    case SYS_recvfrom:
    case SYS_recvmmsg:
      return (fourth & MSG_DONTWAIT) == 0 && is_unready(first, POLLIN);
    case SYS_recvmsg:
      return (third & MSG_DONTWAIT) == 0 && is_unready(first, POLLIN);
    case SYS_sendto:
    case SYS_sendmmsg:
      return (fourth & MSG_DONTWAIT) == 0 && is_unready(first, POLLOUT);
    case SYS_sendmsg:
      return (third & MSG_DONTWAIT) == 0 && is_unready(first, POLLOUT);
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendfile:
    case SYS_vmsplice:
    case SYS_mq_timedsend:
    case SYS_connect:
      return is_unready(first, POLLOUT);
    case SYS_splice:
    case SYS_tee:
      return is_unready(first, POLLIN) || is_unready(number == SYS_tee ? second : third, POLLOUT);
    case SYS_openat:
    case SYS_openat2:
      return raw_syscall(SYS_newfstatat, first, second, &file, 0) == 0 && S_ISFIFO(file.st_mode) &&
             (number == SYS_openat2 || (third & O_NONBLOCK) == 0);
    case SYS_wait4:
    case SYS_waitid:
      return ((number == SYS_wait4 ? third : fourth) & WNOHANG) == 0;
    case SYS_flock:
      return (second & (LOCK_NB | LOCK_UN)) == 0;
    case SYS_fcntl:
      return second == F_SETLKW || second == F_OFD_SETLKW;
    case SYS_futex:
      return true;
    default:
      return number != SYS_ioctl && is_unready(first, POLLIN);
  }
}

/// Whether `context` returns from an `io_uring_enter` that was to wait. Its number is gone, so every other trace of it
/// must fit: the arguments, the result, the code, and the kind of descriptor.
bool returns_from_ring_wait(const ucontext_t& context) noexcept {
  constexpr unsigned kGetEvents = 1;
  constexpr unsigned kWaitForRoom = 4;
  constexpr unsigned kRegisteredRing = 16;
  constexpr unsigned kMostFlags = 0xfff;
  constexpr unsigned kMostEntries = 32768;
  constexpr unsigned kMostRegisteredRings = 16;
  const auto arguments = call_arguments(context);
  const auto [ring, to_submit, to_complete, flags] =
      std::array{static_cast<unsigned>(arguments[0]), static_cast<unsigned>(arguments[1]),
                 static_cast<unsigned>(arguments[2]), static_cast<unsigned>(arguments[3])};
  const long result = call_result(context);
  const bool waits = ((flags & kGetEvents) != 0 && to_complete != 0) || (flags & kWaitForRoom) != 0;
  const bool has_submitted = result == to_submit || (to_submit == 0 && (result == -EINTR || result == -ETIME));
  if (!returns_from_call(context) || !waits || !has_submitted || flags > kMostFlags || to_submit > kMostEntries ||
      call_number(context).value_or(SYS_io_uring_enter) != SYS_io_uring_enter) {
    return false;
  }
  if (!kKeepsFirstArgument) return true;  // There the number is not gone.
  if ((flags & kRegisteredRing) != 0) return ring < kMostRegisteredRings;
  struct stat file {};  // An anonymous inode has no type.
  return raw_syscall(SYS_newfstatat, ring, "", &file, AT_EMPTY_PATH) == 0 && (file.st_mode & S_IFMT) == 0;
}

}  // namespace

bool would_be_interrupted(Mask blocked, bool obeys_restart_flag) noexcept {
  Mask pending = 0;
  raw_syscall(SYS_rt_sigpending, &pending, sizeof pending);
  const Mask not_programs =
      bit_of(wanted_signal()) | bit_of(kSetupSignal) | bit_of(kCancelSignal) | bit_of(kCredentialsSignal);
  pending &= ~blocked & ~not_programs;
  for (int signal = 1; signal < NSIG; ++signal) {
    if ((pending & bit_of(signal)) == 0) continue;
    struct sigaction action {};
    if (is_in_front(signal)) {
      exchange_program_action(signal, nullptr, &action);
    } else {
      glibc.sigaction(signal, nullptr, &action);
    }
    const bool restarts = obeys_restart_flag && (action.sa_flags & SA_RESTART) != 0;
    if (is_handler(action) && !restarts) return true;
  }
  return false;
}

void repair_interrupted_call(ThreadState& thread, ucontext_t& context) noexcept {
  const Mask blocked = mask_in(context.uc_sigmask);
  if (!thread.cpu.user_time_only && returns_from_ring_wait(context)) {
    thread.waits_in_ring = true;
    if (!kKeepsFirstArgument) has_io_rings = true;
    if (call_result(context) != -ETIME && !would_be_interrupted(blocked, false)) return wait_in_ring_again(context);
  }
  if (returns_interrupted(context)) thread.sample_ended_call = true;
  const auto call = call_to_restart(context);
  if (call && is_interruptible(*call, context) && would_be_interrupted(blocked, true) &&
      (kShowsRestarts || would_sleep(*call, context)))
    fail_with_eintr(context);
}

}  // namespace stacktap::agent

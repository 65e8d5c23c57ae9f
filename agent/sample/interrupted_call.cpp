#include "agent/sample/interrupted_call.h"

#include <linux/futex.h>

#include <algorithm>
#include <array>

#include "agent/sample/signal_sharing.h"
#include "core/options/plan.h"

namespace stacktap::agent {
namespace {

/// The calls that SA_RESTART decides about. Others, such as `fork` and a lock that inherits priority, always restart.
bool is_interruptible(const PendingCall& call) noexcept {
  static constexpr std::array<long, 30> kSleepers{
      SYS_read,     SYS_readv,    SYS_preadv2, SYS_write,        SYS_writev,          SYS_pwritev2,
      SYS_ioctl,    SYS_open,     SYS_openat,  SYS_openat2,      SYS_creat,           SYS_wait4,
      SYS_waitid,   SYS_accept,   SYS_accept4, SYS_connect,      SYS_recvfrom,        SYS_recvmsg,
      SYS_recvmmsg, SYS_sendto,   SYS_sendmsg, SYS_sendmmsg,     SYS_flock,           SYS_fcntl,
      SYS_splice,   SYS_vmsplice, SYS_tee,     SYS_mq_timedsend, SYS_mq_timedreceive, SYS_sendfile};
  if (call.number != SYS_futex) return std::ranges::find(kSleepers, call.number) != kSleepers.end();
  const long command = call.second_argument & FUTEX_CMD_MASK;
  return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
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
  if (returns_interrupted(context)) thread.sample_ended_call = true;
  const auto call = call_to_restart(context);
  const Mask blocked = mask_in(context.uc_sigmask);
  if (call && is_interruptible(*call) && would_be_interrupted(blocked, true)) fail_with_eintr(context);
}

}  // namespace stacktap::agent

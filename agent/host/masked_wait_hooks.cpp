// Waits that set a mask for their length. The kernel puts the usual mask back after the first handler, so a sample that
// goes first would shut out the signal that ended the wait.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include <utility>

#include "agent/host/hook.h"
#include "agent/host/threads.h"

namespace stacktap::agent {
namespace {

template <class Wait>
[[gnu::always_inline]] inline int wait_with(const sigset_t* mask, Wait wait) {
  if (mask == nullptr) return wait();
  const int result = wait();
  if (result >= 0 || errno != EINTR) return result;
  ThreadState* thread = own_thread();
  if (thread != nullptr && std::exchange(thread->sample_ended_call, false)) {
    change_mask(SIG_SETMASK, change_mask(SIG_SETMASK, mask_in(*mask)));
  }
  errno = EINTR;
  return result;
}

}  // namespace

STACKTAP_HOOK(int, sigsuspend, (const sigset_t* mask)) {
  return wait_with(mask, [=] { return STACKTAP_NEXT(sigsuspend)(mask); });
}

STACKTAP_HOOK(int, ppoll, (pollfd * fds, nfds_t count, const timespec* timeout, const sigset_t* mask)) {
  return wait_with(mask, [=] { return STACKTAP_NEXT(ppoll)(fds, count, timeout, mask); });
}

// What `ppoll` is under _FORTIFY_SOURCE.
STACKTAP_HOOK(int, __ppoll_chk,
              (pollfd * fds, nfds_t count, const timespec* timeout, const sigset_t* mask, std::size_t size)) {
  return wait_with(mask, [=] { return STACKTAP_NEXT(__ppoll_chk)(fds, count, timeout, mask, size); });
}

STACKTAP_HOOK(int, pselect,
              (int count, fd_set* in, fd_set* out, fd_set* urgent, const timespec* timeout, const sigset_t* mask)) {
  return wait_with(mask, [=] { return STACKTAP_NEXT(pselect)(count, in, out, urgent, timeout, mask); });
}

STACKTAP_HOOK(int, epoll_pwait, (int fd, epoll_event* events, int most, int timeout, const sigset_t* mask)) {
  return wait_with(mask, [=] { return STACKTAP_NEXT(epoll_pwait)(fd, events, most, timeout, mask); });
}

STACKTAP_HOOK(int, epoll_pwait2,
              (int fd, epoll_event* events, int most, const timespec* timeout, const sigset_t* mask)) {
  return wait_with(mask, [=] { return STACKTAP_NEXT(epoll_pwait2)(fd, events, most, timeout, mask); });
}

}  // namespace stacktap::agent

// Waits that set a mask for their length. The kernel puts the usual mask back after the first handler, so a sample that
// goes first would shut out the signal that ended the wait.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include <utility>

#include "agent/patch/hook.h"
#include "agent/process/threads.h"

namespace stacktap::agent {
namespace {

int let_waking_signal_in(const sigset_t* mask, int result) {
  if (result >= 0 || errno != EINTR) return result;
  ThreadState* thread = own_thread();
  if (thread != nullptr && std::exchange(thread->sample_ended_call, false)) {
    change_mask(SIG_SETMASK, change_mask(SIG_SETMASK, mask_in(*mask)));
  }
  errno = EINTR;
  return result;
}

}  // namespace

// Without a mask it is a tail call, which leaves no frame in the program's stacks. An old glibc lacks some.
#define STACKTAP_MASKED_WAIT_HOOK(name, parameters, ...)                 \
  STACKTAP_HOOK(int, name, parameters) {                                 \
    if (STACKTAP_NEXT(name) == nullptr) return errno = ENOSYS, -1;       \
    if (mask == nullptr) return STACKTAP_NEXT(name)(__VA_ARGS__);        \
    return let_waking_signal_in(mask, STACKTAP_NEXT(name)(__VA_ARGS__)); \
  }
STACKTAP_MASKED_WAIT_HOOK(sigsuspend, (const sigset_t* mask), mask)
STACKTAP_MASKED_WAIT_HOOK(ppoll, (pollfd * fds, nfds_t count, const timespec* timeout, const sigset_t* mask), fds,
                          count, timeout, mask)
// What `ppoll` is under _FORTIFY_SOURCE.
STACKTAP_MASKED_WAIT_HOOK(__ppoll_chk,
                          (pollfd * fds, nfds_t count, const timespec* timeout, const sigset_t* mask, std::size_t size),
                          fds, count, timeout, mask, size)
STACKTAP_MASKED_WAIT_HOOK(pselect,
                          (int count, fd_set* in, fd_set* out, fd_set* urgent, const timespec* timeout,
                           const sigset_t* mask),
                          count, in, out, urgent, timeout, mask)
STACKTAP_MASKED_WAIT_HOOK(epoll_pwait, (int fd, epoll_event* events, int most, int timeout, const sigset_t* mask), fd,
                          events, most, timeout, mask)
STACKTAP_MASKED_WAIT_HOOK(epoll_pwait2,
                          (int fd, epoll_event* events, int most, const timespec* timeout, const sigset_t* mask), fd,
                          events, most, timeout, mask)

}  // namespace stacktap::agent

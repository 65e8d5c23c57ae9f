#include "agent/hooks/masked_wait_hooks.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include <utility>

#include "agent/patch/hook.h"
#include "agent/process/threads.h"

namespace stacktap::agent {

long let_waking_signal_in(const sigset_t* mask, long result) {
  if (result >= 0 || mask == nullptr || errno != EINTR) return result;
  ThreadState* thread = own_thread();
  if (thread != nullptr && std::exchange(thread->sample_ended_call, false)) {
    change_mask(SIG_SETMASK, change_mask(SIG_SETMASK, mask_in(*mask)));
  }
  errno = EINTR;
  return result;
}

// Without a mask it is a tail call, which leaves no frame in the program's stacks.
#define STACKTAP_MASKED_WAIT(name, ...)                         \
  if (mask == nullptr) return STACKTAP_NEXT(name)(__VA_ARGS__); \
  return static_cast<int>(let_waking_signal_in(mask, STACKTAP_NEXT(name)(__VA_ARGS__)))
#define STACKTAP_MASKED_WAIT_HOOK(name, parameters, ...) \
  STACKTAP_HOOK(int, name, parameters) { STACKTAP_MASKED_WAIT(name, __VA_ARGS__); }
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

STACKTAP_NEWER_HOOK("GLIBC_2.35", int, epoll_pwait2,
                    (int fd, epoll_event* events, int most, const timespec* timeout, const sigset_t* mask)) {
  STACKTAP_MASKED_WAIT(epoll_pwait2, fd, events, most, timeout, mask);
}

}  // namespace stacktap::agent

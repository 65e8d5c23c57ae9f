#include "attach/inject/loader_lock.h"

#include <pthread.h>
#include <sys/syscall.h>

#include "attach/inject/tracee.h"
#include "record/system/clock.h"

namespace stacktap {
namespace {

/// 0 if the lock is free.
pid_t inner_owner(const RemoteProcess& process, Address lock) {
  pthread_mutex_t mutex{};
  return process.read(lock, writable_bytes_of(mutex)) ? mutex.__data.__owner : 0;
}

pid_t running_owner(const RemoteProcess& process, Address lock) {
  const pid_t inner = inner_owner(process, lock);
  for (const pid_t tid : proc::threads_of(process.pid())) {
    const proc::Status status(tid);
    if (status.inner_id() == inner) return status.state() == 'R' ? tid : 0;
  }
  return 0;
}

Address awaited_loader_lock(RemoteProcess& process, pid_t tid) {
  const auto call = proc::blocked_at(tid);
  if (!call || !waits_for_lock(*call) || process.loader() == nullptr) return 0;
  const auto state = process.loader()->exports("_rtld_global");
  return state.front().contains(call->arguments[0]) ? call->arguments[0] : 0;
}

/// Returns whether it was let go.
bool pass_lock_on(RemoteProcess& process, const Trampoline& trampoline, Address lock) {
  const pid_t owner = running_owner(process, lock);
  if (owner == 0) return false;
  const Deadline deadline;
  Tracee thread(owner, trampoline);
  if (thread.stop() != Tracee::Stop::interrupted || inner_owner(process, lock) != proc::Status(owner).inner_id())
    return false;
  // With others waiting, letting go ends in a system call that wakes one. Any other call might block.
  thread.run_to_next_stop();
  const auto call = call_of(thread.registers());
  if (thread.stop() != Tracee::Stop::system_call || !call || call->number != SYS_futex || call->arguments[0] != lock)
    return false;
  thread.run_to_next_stop();
  for (const std::uint64_t start = now(); inner_owner(process, lock) == 0 && now() - start < 10 * kMillisecond;) {
    sleep_for(50'000);
  }
  return true;
}

}  // namespace

void make_way(RemoteProcess& process, const Trampoline& trampoline, pid_t waiter) {
  constexpr int kLongestLine = 64;
  for (int passes = 0; passes < kLongestLine; ++passes) {
    const Address lock = awaited_loader_lock(process, waiter);
    if (lock == 0 || !pass_lock_on(process, trampoline, lock)) return;
  }
}

}  // namespace stacktap

// What the waiter's and the holder's side of `lock` share.
#pragma once

#include <utility>

#include "agent/sample/session.h"
#include "agent/sample/thread_state.h"

namespace stacktap::agent {

[[gnu::always_inline]] inline Acquisition& acquisition_of(ThreadState& thread, const void* lock) noexcept {
  auto& all = thread.events.acquisitions;
  return all[(reinterpret_cast<Address>(lock) * store::kHashMultiplier >> 32U) % all.size()];
}

/// Remembers the caller of the hook that this is inlined into. Returns the calling thread, or null if it has no state.
[[gnu::always_inline]] inline ThreadState* note_acquisition(const void* lock) noexcept {
  ThreadState* thread = this_thread;
  if (thread != nullptr) [[likely]]
    acquisition_of(*thread, lock) = {lock, reinterpret_cast<Address>(__builtin_return_address(0))};
  return thread;
}

/// Brief waits share an entry on the timeline, which is what the interval is for. `unlisted` has added them up.
inline void add_to_lock_timeline(const Session& session, store::Id total, std::uint64_t& unlisted,
                                 std::uint64_t time) noexcept {
  if (unlisted < session.plan().interval(Event::lock) || total == store::kNoId) return;
  session.store.add_to_timeline(total, std::exchange(unlisted, 0), time, current_cpu());
}

/// Lets the hook take free mutexes by itself, if that leaves the same bytes as this glibc's function does.
void check_mutex_layout() noexcept;

}  // namespace stacktap::agent

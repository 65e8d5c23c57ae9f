#include "agent/process/threads.h"

#include <sys/mman.h>

#include <climits>
#include <mutex>
#include <new>
#include <utility>

#include "agent/process/crowd.h"
#include "agent/process/process.h"
#include "agent/process/session_use.h"
#include "agent/process/waiting.h"
#include "agent/sample/cpu_weight.h"
#include "agent/sample/handler.h"
#include "agent/sample/signal_sharing.h"
#include "agent/sample/thread_setup.h"

namespace stacktap::agent {
namespace {

constinit pthread_key_t exit_key = 0;

/// In an injected agent, a thread and the service thread may both make a state for it. This lets one of them win.
constinit FutexLock adoption_lock;
constinit std::array<std::atomic<pid_t>, store::kThreadSlots> adopted_tids{};
/// By a thread id's low bits: 1 + the index of the state that was last given to such a thread, or 0.
constinit std::array<std::uint32_t, 1U << 16U> latest_adopted{};

ThreadState* map_state(std::uint32_t index) noexcept {
  // Each guard page is a mapping of its own, and the program may need nearly all that the kernel allows.
  constexpr std::uint32_t kMostGuards = 1024;
  constexpr std::size_t kSize = kSignalStackSize + sizeof(ThreadState) + sizeof(ThreadScratch);
  const long memory = raw_syscall(SYS_mmap, nullptr, page_size() + kSize, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  if (memory < 0) return nullptr;
  if (index < kMostGuards) raw_syscall(SYS_mprotect, memory, page_size(), PROT_NONE);
  auto* thread = new (reinterpret_cast<void*>(memory + page_size() + kSignalStackSize)) ThreadState;
  thread->index = index;
  all_threads[index] = thread;
  return thread;
}

ThreadState* find_adopted(pid_t tid) noexcept {
  const std::uint32_t latest = latest_adopted[static_cast<std::size_t>(tid) % latest_adopted.size()];
  if (latest == 0) return nullptr;
  if (adopted_tids[latest - 1] == tid) return all_threads[latest - 1];
  ThreadState* found = nullptr;
  used_threads.for_each([&](std::uint32_t index) {
    if (adopted_tids[index].load(std::memory_order_relaxed) == tid) found = all_threads[index];
  });
  return found;
}

void note_adopted(const ThreadState& thread, pid_t tid) noexcept {
  adopted_tids[thread.index] = tid;
  latest_adopted[static_cast<std::size_t>(tid) % latest_adopted.size()] = thread.index + 1;
}

void retire(ThreadState& thread) noexcept {
  {
    const ThreadHeld held(thread);
    const Session* session = current_session;
    session != nullptr ? withdraw(thread, *session) : delete_timer(thread);
    thread.tid = 0;
  }
  free_state(thread);
}

/// The state for the calling thread: one that the service thread made for it, else `prepared`, else a new one.
ThreadState* claim_state(pid_t tid, ThreadState* prepared) noexcept {
  if (host.interposed) return prepared != nullptr ? prepared : allocate_state();
  const std::lock_guard lock(adoption_lock);
  ThreadState* thread = find_adopted(tid);
  if (thread != nullptr && thread->registered && thread != this_thread) {
    retire(*std::exchange(thread, nullptr));  // It was an ended thread's, whose id came round again.
  }
  if (thread != nullptr && prepared != nullptr) free_state(*prepared);
  if (thread == nullptr) thread = prepared != nullptr ? prepared : allocate_state();
  if (thread != nullptr) note_adopted(*thread, tid);
  return thread;
}

void restore_program_signal_stack(ThreadState& thread) noexcept {
  stack_t installed{};
  raw_syscall(SYS_sigaltstack, nullptr, &installed);
  if (installed.ss_sp == thread.agent_stack().ss_sp)
    raw_syscall(SYS_sigaltstack, &thread.program_signal_stack, nullptr);
}

void on_thread_exit(void* state) noexcept {
  auto& thread = *static_cast<ThreadState*>(state);
  // Stay for the last round of destructors, so that the program's own are sampled.
  if (++thread.exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS && glibc.set_specific(exit_key, state) == 0) return;
  if (host.filtered) return;
  SignalsBlocked blocked;
  blocked.mask |= bit_of(thread.signal) | bit_of(kSetupSignal);  // A perf event may still send one.
  {
    const ThreadHeld held(thread);
    if (const Session* session = current_session) hand_on_tail(thread, *session);
  }
  restore_program_signal_stack(thread);
  const std::lock_guard lock(adoption_lock);
  this_thread = nullptr;
  retire(thread);
}

}  // namespace

bool set_up_threads() noexcept { return glibc.create_key(&exit_key, on_thread_exit) == 0; }

ThreadHeld::ThreadHeld(ThreadState& thread) noexcept : lock_(thread) {
  constexpr int kYieldsBeforeSleep = 10'000;  // The holder may have a lower real-time priority.
  for (int attempt = 0; !lock_.try_again(); ++attempt) {
    if (attempt < kYieldsBeforeSleep) {
      raw_syscall(SYS_sched_yield);
    } else {
      wait_until([&] { return lock_.try_again(); }, 1);
    }
  }
}

ThreadState* allocate_state() noexcept {
  const auto index = used_threads.take();
  ThreadState* thread = index ? all_threads[*index].load() : nullptr;
  if (index && thread == nullptr) thread = map_state(*index);
  if (thread != nullptr) return thread;
  if (index) used_threads.release(*index);
  if (const SessionUse session; session) session->note(store::Notice::no_thread_room, 0);
  return nullptr;
}

void free_state(ThreadState& thread) noexcept {
  static_cast<ThreadLife&>(thread) = {};
  thread.registered = false;
  thread.signal = 0;
  adopted_tids[thread.index] = 0;
  used_threads.release(thread.index);
}

ThreadState* register_own_thread(Mask& mask, ThreadState* prepared) noexcept {
  const pid_t tid = own_tid();
  ThreadState* thread = this_thread != nullptr && prepared == nullptr ? this_thread : claim_state(tid, prepared);
  if (thread == nullptr) return nullptr;
  const ThreadHeld held(*thread);
  thread->tid = tid;
  stack_t signal_stack{};
  raw_syscall(SYS_sigaltstack, nullptr, &signal_stack);
  const void* before = signal_stack.ss_sp;
  const bool awaits_signal = !thread->registered && thread->timer != kNoTimer;
  register_thread(*thread, mask, signal_stack);
  if (signal_stack.ss_sp != before) raw_syscall(SYS_sigaltstack, &signal_stack, nullptr);

  if (const Session* session = current_session) {
    retarget(*thread, *session);
    // Before Linux 6.13 a timer's signal outlives the timer, and the program could wait for it or read it.
    if (awaits_signal) drop_pending_sample(*thread, kSetupSignal);
    enroll(*thread, *session, prepared != nullptr ? 0 : own_clock(ThreadClock::exact));
  }
  return thread;
}

ThreadState* own_thread() noexcept {
  if (!is_active()) return nullptr;
  if (this_thread != nullptr && this_thread->registered) return this_thread;
  // Under interposition this is a thread that has ended, or one of glibc's own, which keep every signal blocked.
  if (host.interposed || !is_glibc_thread(own_tid())) return nullptr;
  SignalsBlocked blocked;
  // A thread that has both of these blocked has been through `on_thread_exit`, or is left to the helper.
  const Mask both = bit_of(wanted_signal()) | bit_of(kSetupSignal);
  return (blocked.mask & both) == both ? nullptr : register_own_thread(blocked.mask);
}

void release_own_thread(Mask& mask) noexcept {
  ThreadState* thread = this_thread;
  if (thread == nullptr || !host.dormant) return;
  mask = program_mask(*thread, mask);
  thread->program_blocks_signal = false;
  if (!program_uses_agent_stacks()) restore_program_signal_stack(*thread);
}

void watch_own_exit(ThreadState& thread) noexcept { glibc.set_specific(exit_key, &thread); }

void adopt_thread(pid_t tid) noexcept {
  const std::lock_guard lock(adoption_lock);
  ThreadState* thread = find_adopted(tid);
  if (thread == nullptr) thread = allocate_state();
  if (thread == nullptr) return;
  note_adopted(*thread, tid);
  const ThreadHeld held(*thread);
  thread->tid = tid;
  if (const Session* session = current_session) enroll(*thread, *session, start_clock_of(tid, *session));
}

void reap_ended_threads() noexcept {
  const std::lock_guard lock(adoption_lock);
  used_threads.for_each([](std::uint32_t index) {
    const pid_t tid = adopted_tids[index];
    if (tid != 0 && raw_syscall(SYS_tgkill, host.pid.load(), tid, 0) == -ESRCH && adopted_tids[index] == tid) {
      retire(*all_threads[index]);
    }
  });
}

void wait_for_perf_to_leave(const ThreadState& thread, const Session& session, int signal) noexcept {
  if (signal == 0) return;
  wait_until([&] { return !is_sent_by_perf(thread, signal) || !session.store.recorder_alive(); }, 1000);
}

void move_to_wanted_signal(ThreadState& thread) noexcept {
  if (thread.signal == wanted_signal() && thread.former_signal == 0) return;
  SignalsBlocked blocked;
  const int old_signal =
      thread.signal != wanted_signal() ? thread.signal.load() : std::exchange(thread.former_signal, 0);
  const Mask program = program_mask(thread, blocked.mask);
  {
    const ThreadHeld held(thread);
    blocked.mask = keep_deliverable(thread, program);
    if (const Session* session = current_session) {
      retarget(thread, *session);
      wait_for_perf_to_leave(thread, *session, old_signal);
    }
  }
  if (old_signal != 0) drop_pending_sample(thread, old_signal);
}

void forget_other_threads() noexcept {
  adoption_lock.reset();
  used_threads.for_each([](std::uint32_t index) {
    ThreadState* thread = all_threads[index];
    if (thread == nullptr) return used_threads.release(index);
    thread->locked = false;
    if (thread != this_thread) return free_state(*thread);
    thread->tid = own_tid();
    if (!host.interposed) note_adopted(*thread, thread->tid);
    thread->session_tag = 0;
    thread->timer = kNoTimer;
    thread->slot = nullptr;
  });
}

}  // namespace stacktap::agent

// What the agent keeps for each thread. It lies just above the thread's own signal stack.
#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <optional>

#include "agent/sample/kernel.h"
#include "agent/sample/tick_audit.h"
#include "core/arch/x86_code/instruction.h"
#include "core/store/records.h"
#include "core/unwind/frame_buffer.h"
#include "core/unwind/size_hints.h"

namespace stacktap::agent {

/// Address space only, for the most part. It has room for a handler of the program's that no hook saw installed.
inline constexpr std::size_t kSignalStackSize = 256 * 1024;

inline constexpr int kNoTimer = -1;
/// Nanoseconds of CPU. It is far below a tick, so the timer is due at each one, and its overruns measure the time.
inline constexpr long kTimerPeriod = 1000;
/// Reading the exact clock costs about as much as a walk, so it is spread over this many.
inline constexpr std::uint64_t kTicksPerClockReading = 16;

/// How the thread's CPU time is being divided among its samples. All times are nanoseconds.
struct CpuLedger {
  std::uint64_t charged_until = 0;    ///< On the thread's CPU clock.
  std::uint64_t wait = 0;             ///< Until the next sample, when the interval is longer than a tick.
  std::uint64_t kernel_ticks = 0;     ///< The thread's kernel time at the latest tick; 0 if it was not read.
  std::uint64_t all_ticks = 0;        ///< Its user and kernel time at the latest tick, likewise.
  std::uint64_t unweighed_ticks = 0;  ///< The part of that since the latest sample.
  std::uint64_t passed_ticks = 0;     ///< Kernel time since the latest sample in the kernel.
  std::uint64_t owed = 0;             ///< Weight of samples that were passed over.
  std::int64_t correction = 0;        ///< To be spread over the next samples of the perf event.
  std::uint64_t clock = 0;            ///< The thread's CPU clock at the latest tick.
  std::uint64_t ticks_seen = 0;
  std::uint64_t kernel_time_seen = 0;  ///< At the latest tick that may have come in a fault, or 0.
  std::uint32_t tail_pool = 0;
  bool sampled = false;
  bool perf_seen = false;
  bool tick_in_kernel = false;  ///< The latest one, if `perf_seen`.
  bool audit_begun = false;
  bool user_time_only = false;  ///< The timer counts no time in the kernel.
};

/// Allocations are sampled in classes, by their caller and size, so that each can have an interval of its own.
inline constexpr unsigned kAllocationClassBits = 6;
inline constexpr std::size_t kAllocationClasses = 1U << kAllocationClassBits;

/// For `alloc`. The arrays are by class.
struct AllocationLedger {
  bool distances_drawn = false;
  std::array<std::uint64_t, kAllocationClasses> bytes_until_sample{};
  std::array<std::uint8_t, kAllocationClasses> halvings{};  ///< Of the plan's interval, when that distance was drawn.
};

/// Where a thread last asked for a lock.
struct Acquisition {
  const void* lock = nullptr;
  Address return_address = 0;
};

struct Contention;

/// For `lock`.
struct EventLedger {
  std::uint64_t wait_began = 0;               ///< 0 unless it is waiting for a lock.
  std::uint64_t wait_ended = 0;               ///< When its latest wait did.
  std::uint64_t wait_off_timeline = 0;        ///< Time blocked on locks since the latest entry on the timeline.
  std::uint64_t blame_off_timeline = 0;       ///< Likewise, the waiting that it caused.
  Contention* contention = nullptr;           ///< Where its open wait is counted.
  std::array<Acquisition, 8> acquisitions{};  ///< By the lock's hash.
};

/// For `trace`. Only the thread's own handlers use it, and a trace may outlast its profile.
struct TraceLedger {
  std::uint64_t untraced = 0;  ///< CPU time since its latest sample.
  std::uint64_t due_at = 0;    ///< How much of that makes the next; 0 before the first.
  bool has_timed_out = false;  ///< The watchdog has ended a trace.
  bool is_running = false;     ///< The rest is of the trace that is.
  Mask program_mask = 0;       ///< The real mask before it.
  int watchdog = kNoTimer;
  std::uint32_t steps = 0;
  std::uint64_t cpu_at_start = 0;
  Address address = 0;  ///< Of the instruction that is being stepped.
  unwind::StepEffect effect;
  store::TraceRecord record{};
};

/// What is cleared when a state passes to another thread.
struct ThreadLife {
  pid_t tid = 0;  ///< 0 while the state is not in use.

  // Set by the creating thread.
  void* (*start_routine)(void*) = nullptr;
  void* start_argument = nullptr;

  // Set by the thread itself.
  bool has_own_tls = false;  ///< False for a thread that glibc did not start.
  bool program_blocks_signal = false;
  bool stack_low_is_final = false;
  bool sample_ended_call = false;  ///< A call returned EINTR through the agent's handler, not yet the program's.
  bool waits_in_ring = false;      ///< It was seen to wait in `io_uring_enter`, or it may.
  int exit_rounds = 0;
  int former_signal = 0;            ///< One that it has given back to the program, and a perf event may still send.
  siginfo_t held_back{};            ///< The program's own of that signal, which was sent again meanwhile.
  store::Id labels = store::kNoId;  ///< In `own_labels`.
  Mask mask_when_blocked = 0;       ///< The real mask at the time, to notice when `sigreturn` or `longjmp` undoes it.
  stack_t program_signal_stack{.ss_flags = SS_DISABLE};
  pid_t vfork_child = 0;  ///< A child on this thread's memory, whose real mask is already the program's.
  Address stack_low = 0;  ///< From here to `stack_top` is known to be readable.
  Address stack_top = 0;
  TraceLedger trace;

  // For the current profile, under the lock.
  std::uint32_t session_tag = 0;
  int timer = kNoTimer;
  store::ThreadSlot* slot = nullptr;
  store::Id record = store::kNoId;
  std::uint32_t record_part = 0;
  std::uint32_t samples = 0;
  std::array<std::int32_t, store::kPerfSources> perf_fds{};  ///< The slot's, for a signal that comes after it is gone.
  std::uint64_t rest_until = 0;                              ///< After a very deep walk, no sample before this time.
  std::uint64_t random = 0;
  std::uint64_t sampled_until = 0;           ///< Its CPU clock at the start, plus the weights of its samples.
  std::optional<std::uint64_t> left_at_end;  ///< The weight of its last sample, once `order_last_samples` has set it.
  CpuLedger cpu;
  EventLedger events;
  AllocationLedger allocations;
};

/// What follows a thread's state in memory. It is never cleared, so a thread touches only the pages that it needs.
struct ThreadScratch {
  unwind::FrameBuffer::Storage frames;
  TickAudit audit;
};

struct ThreadState : ThreadLife {
  std::uint32_t index = 0;               ///< In `all_threads`.
  std::atomic<bool> locked = false;      ///< See ThreadLock.
  std::atomic<bool> registered = false;  ///< It has a signal stack, and keeps `signal` deliverable.
  std::atomic<int> signal = 0;
  unwind::SizeHints size_hints;

  [[nodiscard]] stack_t agent_stack() noexcept {
    return {.ss_sp = reinterpret_cast<std::byte*>(this) - kSignalStackSize, .ss_size = kSignalStackSize};
  }

  /// Where the walk's result goes. It follows the state, so that a shallow stack touches no further page.
  [[nodiscard]] unwind::FrameBuffer::Storage& frames() noexcept {
    return *reinterpret_cast<unwind::FrameBuffer::Storage*>(this + 1);
  }

  [[nodiscard]] TickAudit& audit() noexcept { return reinterpret_cast<ThreadScratch*>(this + 1)->audit; }

  [[nodiscard]] std::uint64_t next_random() noexcept {
    random += store::kHashMultiplier;
    return store::mix(store::mix(random, random >> 32U), 1);
  }
};

/// Hold the thread's lock.
[[nodiscard]] inline bool is_sent_by_perf(const ThreadState& thread, int signal) noexcept {
  return thread.slot != nullptr && thread.slot->perf_signal == signal;
}

/// Calls `call()` on the thread's signal stack: from its top, unless the thread is on it already. Call it on that
/// thread, with every signal blocked.
template <class Call>
void run_on_agent_stack(ThreadState& thread, Call& call) noexcept {
  if (is_on_stack(thread.agent_stack(), reinterpret_cast<Address>(&call))) return call();
  stacktap_call_on_stack(
      &call, [](void* argument) { (*static_cast<Call*>(argument))(); }, &thread);
}

/// Memory for a state is never unmapped, so an entry that was set stays valid, and its `index` stays the same.
inline constinit std::array<std::atomic<ThreadState*>, store::kThreadSlots> all_threads{};

/// Null until the thread is registered.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadState* this_thread = nullptr;

/// Guards a thread's part in the current profile. A handler only tries it; the thread that starts or stops a profile
/// holds it for a few system calls. Hold it with every signal blocked.
class ThreadLock {
 public:
  explicit ThreadLock(ThreadState& thread) noexcept : thread_(thread), held_(!thread.locked.exchange(true)) {}
  ~ThreadLock() {
    if (held_) thread_.locked.store(false, std::memory_order_release);
  }
  ThreadLock(const ThreadLock&) = delete;
  ThreadLock& operator=(const ThreadLock&) = delete;

  explicit operator bool() const noexcept { return held_; }
  bool try_again() noexcept { return held_ = held_ || !thread_.locked.exchange(true); }

 private:
  ThreadState& thread_;
  bool held_;
};

}  // namespace stacktap::agent

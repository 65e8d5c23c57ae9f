#include "agent/process/crowd.h"

#include <algorithm>

#include "agent/process/threads.h"
#include "core/protocol/protocol.h"

namespace stacktap::agent {
namespace {

struct StartClock {
  pid_t tid;
  std::uint64_t clock;
};
constinit std::array<StartClock, protocol::ThreadList::kCapacity> start_clock_table{};
constinit std::span<StartClock> start_clocks;

std::uint64_t clock_of_thread(pid_t tid) noexcept { return read_cpu_clock(clock_of(tid, ThreadClock::exact)); }

/// Beyond this, a thread's time is left as unsampled rather than given to one stack.
std::uint64_t heaviest_sample(const Session& session) noexcept {
  constexpr std::uint64_t kMostTicks = 25;
  return kMostTicks * std::max(session.store.settings().tick, session.plan().interval(Event::cpu));
}

/// Calls `read_threads`, again if the caller lost its CPU meanwhile, and returns the process's clock.
template <class Read>
std::uint64_t at_one_moment(Read read_threads) noexcept {
  constexpr int kTries = 3;
  constexpr std::uint64_t kMoment = 20'000'000;
  for (int tries = 1;; ++tries) {
    const std::uint64_t start = monotonic_now();
    read_threads();
    const std::uint64_t clock = read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID);
    if (monotonic_now() - start < kMoment || tries == kTries) return clock;
  }
}

}  // namespace

std::uint64_t note_start_clocks(std::span<const pid_t> threads) noexcept {
  start_clocks = {start_clock_table.data(), std::min(threads.size(), start_clock_table.size())};
  for (std::size_t i = 0; i < start_clocks.size(); ++i) start_clocks[i].tid = threads[i];
  std::ranges::sort(start_clocks, {}, &StartClock::tid);
  return at_one_moment([] {
    for (StartClock& thread : start_clocks) thread.clock = clock_of_thread(thread.tid);
  });
}

void forget_start_clocks() noexcept { start_clocks = {}; }

std::uint64_t start_clock_of(pid_t tid, const Session& session) noexcept {
  const std::uint64_t clock = clock_of_thread(tid);
  const auto noted = std::ranges::lower_bound(start_clocks, tid, {}, &StartClock::tid);
  const bool is_near = noted != start_clocks.end() && noted->tid == tid && noted->clock <= clock &&
                       clock - noted->clock <= heaviest_sample(session);
  return is_near ? noted->clock : clock;
}

std::uint64_t order_last_samples(const Session& session) noexcept {
  return at_one_moment([&] {
    for_each_thread([&](ThreadState& thread) {
      if (thread.session_tag != session.tag || thread.cpu.user_time_only) return;
      const std::uint64_t clock = clock_of_thread(thread.tid);
      const bool is_near = clock > thread.sampled_until && clock - thread.sampled_until <= heaviest_sample(session);
      thread.left_at_end = is_near ? clock - thread.sampled_until : 0;
    });
  });
}

}  // namespace stacktap::agent

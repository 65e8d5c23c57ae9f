#include "agent/profile/profile.h"

#include <sys/prctl.h>

#include "agent/events/engines.h"
#include "agent/process/crowd.h"
#include "agent/process/io_rings.h"
#include "agent/process/process.h"
#include "agent/process/threads.h"
#include "agent/profile/exit_record.h"
#include "agent/sample/cpu_weight.h"
#include "agent/sample/signal_sharing.h"
#include "agent/sample/thread_setup.h"
#include "agent/sample/trace_safety.h"
#include "core/store/store_file.h"

namespace stacktap::agent {
namespace {

constinit Session session;
/// The session whose end was fixed by `wind_down_profile`.
constinit std::atomic<std::uint32_t> wound_down_tag = 0;

store::Id add_process(const store::Store& store, std::uint64_t cpu_at_start) noexcept {
  const auto records = store.processes();
  const store::Id id = store::take_id(store.header().processes_taken, static_cast<store::Id>(records.size()));
  if (id == store::kNoId) return id;
  store::ProcessRecord& record = records[id];
  record.pid_namespace = host.pid_namespace;
  record.cpu_at_start = cpu_at_start;
  // A new process has been loading for at least the CPU time that it has used.
  record.start_time = monotonic_now() - (cpu_at_start == 0 ? read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID) : 0);
  record.parent = static_cast<std::int32_t>(raw_syscall(SYS_getppid));
  if (own_tid() == host.pid) raw_syscall(SYS_prctl, PR_GET_NAME, record.name.data());
  record.pid.store(host.pid, std::memory_order_release);
  return id;
}

void wait_for_file(const store::Store& store) noexcept {
  constexpr int kNaps = 600;
  constexpr long kNapMilliseconds = 50;
  std::atomic<store::FileState>& file = store.header().file;
  store::FileState state = store::FileState::pending;
  file.compare_exchange_strong(state, store::FileState::wanted);
  for (int naps = 0; naps < kNaps && file == store::FileState::wanted && store.recorder_alive(); ++naps) {
    nap(&file, static_cast<std::uint32_t>(store::FileState::wanted), kNapMilliseconds);
  }
}

}  // namespace

void begin_profile(const store::Store& store, std::uint64_t cpu_at_start) noexcept {
  end_profile();
  session = {store, add_process(store, cpu_at_start), session.tag + 1};
  prefer_signal(session.plan().signal);
  prepare_signals_for_traces(session.plan());
  look_for_io_rings();
  current_session = &session;
  for_each_thread([](ThreadState& thread) {
    if (thread.registered) enroll(thread, session, start_clock_of(thread.tid, session));
  });
  start_engines(session);
}

void wait_for_breakpoints() noexcept {
  constexpr int kNaps = 200;
  constexpr long kNapMilliseconds = 10;
  const SessionUse use;
  const store::ProcessRecord* record = use && use->plan().has_span ? use->record() : nullptr;
  for (int naps = 0; record != nullptr && naps < kNaps && record->watched == 0 && use; ++naps)
    nap(&record->watched, 0, kNapMilliseconds);
}

void wind_down_profile(protocol::ThreadList& not_done) noexcept {
  store::ProcessRecord* record = current_session != nullptr ? session.record() : nullptr;
  if (record == nullptr) return;
  if (wound_down_tag.exchange(session.tag) != session.tag) record->cpu_at_end = order_last_samples(session);
  // Less than that is not worth a wait, and may be a thread's that has gone to sleep.
  const std::uint64_t least = session.store.settings().tick / 2;
  for_each_thread([&](const ThreadState& thread) {
    if (thread.timer != kNoTimer && thread.left_at_end.value_or(0) >= least) not_done.add(thread.tid);
  });
}

bool is_winding_down() noexcept {
  return current_session != nullptr && wound_down_tag == session.tag && session.store.recorder_alive();
}

void end_profile() noexcept {
  if (current_session == nullptr) return;
  if (auto* record = session.record(); record != nullptr && wound_down_tag != session.tag)
    record->cpu_at_end = read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID);
  for_each_thread([](ThreadState& thread) { disarm(thread); });
  for_each_thread([](ThreadState& thread) { wait_for_perf_to_leave(thread, session, thread.signal); });
  current_session = nullptr;
  for_each_thread([](ThreadState& thread) { withdraw(thread, session); });
  wait_until([] { return running_traces == 0; }, 1000);
  stop_engines();
  const auto is_free = [](const SessionUsers& lane) { return lane.count == 0; };
  if (wait_until([&] { return std::ranges::all_of(session_users, is_free); }, 1000)) store::unmap_store(session.store);
}

void expect_forked_child() noexcept {
  if (const SessionUse use; use && use->plan().follows_children) use->store.expect_child();
}

void forget_forked_child() noexcept {
  if (const SessionUse use; use && use->plan().follows_children) use->store.stop_expecting_child();
}

void continue_profile_in_child() noexcept {
  for (SessionUsers& lane : session_users) lane.count = 0;
  running_traces = 0;
  if (current_session == nullptr) return;
  if (!session.store.sampling() || !session.plan().follows_children) {
    current_session = nullptr;
    return store::unmap_store(session.store);
  }
  session.process = add_process(session.store, 0);
  session.store.stop_expecting_child();
  continue_engines_in_child(session);
  for_each_thread([](ThreadState& thread) { enroll(thread, session, 0); });
}

void finish_profile(std::optional<int> exit_code) noexcept {
  if (current_session == nullptr || !is_active()) return;
  const SessionUse use;
  if (current_session == nullptr) return;
  if (ThreadState* thread = this_thread) {
    const SignalsBlocked blocked;
    const ThreadHeld held(*thread);
    hand_on_tail(*thread, session);
  }
  if (auto* record = session.record(); record != nullptr && use) {
    write_exit_record(record->exit, exit_code);
    record->cpu_at_end = read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID);
  }
  const store::Settings& settings = session.store.settings();
  if (settings.root_waits_for_file && settings.root_pid == host.pid &&
      settings.root_pid_namespace == host.pid_namespace) {
    wait_for_file(session.store);
  }
}

}  // namespace stacktap::agent

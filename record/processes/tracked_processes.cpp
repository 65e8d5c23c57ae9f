#include "record/processes/tracked_processes.h"

#include <poll.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>

#include "record/processes/exit_status.h"
#include "record/system/clock.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

/// Empty if it has ended. While a second thread's `exec` takes over the process's id, these calls fail for a moment.
Fd open_process(pid_t pid, clockid_t& clock) {
  constexpr int kTries = 5;
  for (int tries = 0; tries < kTries; ++tries) {
    Fd handle(syscall(SYS_pidfd_open, pid, 0));
    if (handle && clock_getcpuclockid(pid, &clock) == 0) return handle;
    if (kill(pid, 0) != 0 && errno == ESRCH) break;
    sleep_for(kMillisecond / 10);
  }
  return {};
}

}  // namespace

bool TrackedProcesses::take_in(store::Id id) {
  const store::ProcessRecord& record = store_.processes()[id];
  const pid_t inner_pid = record.pid.load(std::memory_order_acquire);
  if (inner_pid <= 0) return false;
  TrackedProcess& process = processes_[id];
  process.inner_pid = inner_pid;
  process.cpu = process.cpu_at_start = record.cpu_at_start;
  process.first_seen = process.last_ran = now();
  process.name.assign(record.name.data(), strnlen(record.name.data(), record.name.size()));
  process.pid = proc::find_process({record.pid_namespace, inner_pid});
  process.in_other_namespace = process.pid != inner_pid;
  Fd handle = process.pid != 0 ? open_process(process.pid, process.clock) : Fd();
  if (!handle) return true;
  if (process.name.empty()) process.name = proc::name_of(process.pid);

  if (const auto earlier = living_.find(process.pid); earlier != living_.end()) {
    if (earlier->second > id) return true;
    forget(earlier->second);  // The image that an `exec` replaced.
  }
  process.handle = std::move(handle);
  living_[process.pid] = id;
  return true;
}

void TrackedProcesses::forget(store::Id id) {
  processes_[id].handle = {};
  living_.erase(processes_[id].pid);
  outer_tids_.erase(id);
}

void TrackedProcesses::update() {
  const std::size_t end =
      std::min<std::size_t>(store_.header().processes_taken + std::size_t{1}, store_.processes().size());
  for (; processes_.size() < end; processes_.emplace_back())
    unfinished_.push_back(static_cast<store::Id>(processes_.size()));
  std::erase_if(unfinished_, [this](store::Id id) { return take_in(id); });

  std::vector<pollfd> handles;
  std::vector<store::Id> ids;
  for (const auto& [pid, id] : living_) {
    handles.push_back({processes_[id].handle.get(), POLLIN});
    ids.push_back(id);
  }
  poll(handles.data(), handles.size(), 0);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    TrackedProcess& process = processes_[ids[i]];
    const std::uint64_t cpu = read_clock(process.clock).value_or(0);
    if (cpu > process.cpu && store_.processes()[ids[i]].replaced == 0 && store_.sampling()) {
      process.cpu = cpu;
      process.last_ran = now();
    }
    if (handles[i].revents == 0) continue;
    process.ended_at = now();
    process.status = exit_status_of(process.handle, process.pid);
    forget(ids[i]);
  }
}

std::uint64_t TrackedProcesses::cpu_used(store::Id id) const {
  const TrackedProcess& process = processes_[id];
  const bool was_replaced = store_.processes()[id].replaced != 0;
  const std::uint64_t reported = store_.processes()[id].cpu_at_end;
  const std::uint64_t end = was_replaced ? reported : std::max(process.cpu, reported);
  return end > process.cpu_at_start ? end - process.cpu_at_start : 0;
}

pid_t TrackedProcesses::find_thread(store::Id process, pid_t inner_tid) {
  const TrackedProcess* tracked = find(process);
  if (tracked == nullptr || !tracked->handle) return 0;
  // The store is not trusted: the id must be that of one of this process's threads.
  if (!tracked->in_other_namespace) return tgkill(tracked->pid, inner_tid, 0) == 0 ? inner_tid : 0;
  auto& known = outer_tids_[process];
  if (!known.contains(inner_tid)) {
    known.clear();
    for (const pid_t tid : proc::threads_of(tracked->pid)) known[proc::Status(tid).inner_id()] = tid;
  }
  return known[inner_tid];
}

}  // namespace stacktap

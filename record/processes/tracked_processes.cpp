#include "record/processes/tracked_processes.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>

#include "core/store/exec_lock.h"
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

struct stat status_of_path(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return status;
}

}  // namespace

TrackedProcesses::TrackedProcesses(const store::Store& store, const Fd& store_file)
    : store_(store),
      store_inode_(status_of_path(fmt::format("/proc/self/fd/{}", store_file.get())).st_ino),
      processes_(1),
      last_alive_(now()) {}

void TrackedProcesses::add_root(pid_t pid) {
  roots_.insert(pid);
  check_user(pid);
}

store::Id TrackedProcesses::add_outside(const OutsideProcess& process) {
  const store::Id id =
      store::take_id(store_.header().processes_taken, static_cast<store::Id>(store_.processes().size()));
  if (id == store::kNoId) return id;
  take_in_newcomers();  // All but this one, whose record is not whole yet.
  store::ProcessRecord& record = store_.processes()[id];
  record.pid_namespace = proc::own_pid_namespace();
  record.start_time = process.start_time;
  record.cpu_at_start = process.cpu_at_start;
  record.parent = process.parent;
  process.name.copy(record.name.data(), record.name.size() - 1);
  record.pid = process.pid;
  processes_[id].is_outside = true;
  roots_.insert(process.pid);  // It may be an orphan by now.
  take_in_newcomers();
  roots_.erase(process.pid);
  TrackedProcess& added = processes_[id];
  if (added.handle) added.cpu = std::max(added.cpu, read_clock(added.clock).value_or(0));
  return id;
}

void TrackedProcesses::note_exec(store::Id id, std::uint64_t cpu) {
  store_.processes()[id].cpu_at_end = cpu;
  store_.processes()[id].replaced = store::kInExec;
}

void TrackedProcesses::note_cpu_used(store::Id id, std::uint64_t cpu) {
  TrackedProcess& process = processes_[id];
  if (!process.handle) process.cpu = std::max(process.cpu, process.cpu_at_start + cpu);
}

void TrackedProcesses::check_user(pid_t tid) {
  user_ = weaker_of(user_, proc::Status(tid).credentials());
  if (!user_ || user_->user != 0 || has_other_root_) return;
  const struct stat theirs = status_of_path(proc::path(tid, "root"));
  const struct stat ours = status_of_path("/");
  has_other_root_ = theirs.st_ino != 0 && (theirs.st_ino != ours.st_ino || theirs.st_dev != ours.st_dev);
}

void TrackedProcesses::check_users() {
  for (const auto& [pid, id] : living_) check_user(pid);
}

std::optional<report::Credentials> TrackedProcesses::user_outside() const {
  return user_ && user_->user == 0 && has_other_root_ ? report::Credentials::nobody() : user_;
}

bool TrackedProcesses::may_inspect(pid_t tid) const {
  if (method_ == report::Method::outside) return true;  // No target can read the store.
  // The kernel gives this file to root when the process has gained any privilege.
  const uid_t owner = status_of_path(proc::path(tid, "mem")).st_uid;
  return (user_ && (user_->user == 0 || user_->user == owner)) || proc::maps_memfd(tid, store_inode_);
}

bool TrackedProcesses::is_target(pid_t pid) const {
  constexpr int kMostGenerations = 64;
  if (pid == getpid()) return false;
  pid_t ancestor = pid;
  for (int left = kMostGenerations; left > 0 && ancestor != 0; --left, ancestor = proc::parent_of(ancestor)) {
    if (living_.contains(ancestor) || roots_.contains(ancestor)) return true;
  }
  // An orphan. One of an ordinary user's may hide its memory, and then the kernel forbids all that could harm it.
  const pid_t tid = proc::living_thread(pid);
  const bool hides = geteuid() != 0 && proc::Status(tid).number("Uid") == geteuid() && proc::read(tid, "maps").empty();
  return hides || proc::maps_memfd(tid, store_inode_);
}

bool TrackedProcesses::take_in(store::Id id) {
  const store::ProcessRecord& record = store_.processes()[id];
  const pid_t inner_pid = record.pid.load(std::memory_order_acquire);
  if (inner_pid <= 0) return false;
  TrackedProcess& process = processes_[id];
  method_ = method_ | (process.is_outside ? report::Method::outside : report::Method::agent);
  process.inner_pid = inner_pid;
  process.cpu = process.cpu_at_start = record.cpu_at_start;
  process.first_seen = process.last_ran = last_alive_ = now();
  process.name.assign(record.name.data(), strnlen(record.name.data(), record.name.size()));
  const pid_t pid = proc::find_process({record.pid_namespace, inner_pid});
  process.in_other_namespace = pid != inner_pid;
  if (pid == 0) return true;  // It is gone, or in a namespace that cannot be seen.
  Fd handle = open_process(pid, process.clock);
  if (!handle || !is_target(pid)) {
    if (!handle || proc::living_thread(pid) == 0) process.ended_at = now();
    return true;
  }
  process.pid = pid;
  roots_.erase(pid);  // Once it has ended, its pid may be anybody's.
  check_user(pid);
  if (process.name.empty()) process.name = proc::name_of(pid);

  if (const auto earlier = living_.find(pid); earlier != living_.end()) {
    if (earlier->second > id) return process.ended_at = now(), true;
    forget(earlier->second);  // The image that an `exec` replaced.
  }
  process.handle = std::move(handle);
  living_[pid] = id;
  return true;
}

void TrackedProcesses::forget(store::Id id) {
  processes_[id].handle = {};
  processes_[id].ended_at = now();
  living_.erase(processes_[id].pid);
  outer_tids_.erase(id);
}

std::size_t TrackedProcesses::records_taken() const {
  return std::min<std::size_t>(store_.header().processes_taken + std::size_t{1}, store_.processes().size());
}

void TrackedProcesses::take_in_newcomers() {
  for (const std::size_t end = records_taken(); processes_.size() < end; processes_.emplace_back())
    unfinished_.push_back(static_cast<store::Id>(processes_.size()));
  std::erase_if(unfinished_, [this](store::Id id) { return take_in(id); });
}

void TrackedProcesses::update() {
  take_in_newcomers();
  if (!living_.empty()) last_alive_ = now();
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
    process.status = exit_status_of(process.handle, process.pid);
    forget(ids[i]);
  }
}

void TrackedProcesses::note_exit(pid_t pid, int status) {
  update();
  last_alive_ = now();
  const auto image = std::find_if(processes_.rbegin(), processes_.rend(), [pid](const TrackedProcess& process) {
    return process.in_other_namespace ? process.pid == pid : process.inner_pid == pid;
  });
  if (image != processes_.rend()) image->status = status;
}

bool TrackedProcesses::have_ended() const {
  // A child that is killed before it joins is expected for ever.
  constexpr std::uint64_t kLongestStart = 5 * kSecond;
  if (!living_.empty()) return false;
  // In this order, since a child is counted off after it has its record.
  const bool is_complete =
      store_.header().children_expected <= 0 && !has_newcomers() && unfinished_.empty() && !expects_births_;
  return is_complete || now() - last_alive_ > kLongestStart;
}

std::uint64_t TrackedProcesses::last_ran() const {
  std::uint64_t latest = std::max(store_.settings().start_time, processes_.back().first_seen);
  for (const auto& [pid, id] : living_) latest = std::max(latest, processes_[id].last_ran);
  return latest;
}

std::uint64_t TrackedProcesses::cpu_used() const {
  std::uint64_t used = 0;
  for (store::Id id = 1; id < processes_.size(); ++id) used += cpu_used(id);
  return std::max(used, known_cpu_);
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

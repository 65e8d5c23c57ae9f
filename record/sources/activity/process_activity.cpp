#include "record/sources/activity/process_activity.h"

#include <sys/wait.h>

#include <algorithm>

#include "record/system/clock.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

using report::Counts;
using report::Metric;
using report::Subject;

constexpr std::array kIoMetrics{Metric::io_operations, Metric::io_bytes, Metric::disk_bytes};

}  // namespace

ProcessActivity::ProcessActivity(const store::Store& store, const TrackedProcesses& tracked, UsageLog& log,
                                 store::Id image)
    : store_(store),
      tracked_(tracked),
      log_(log),
      id_(log.new_id()),
      images_{image},
      born_in_profile_(this->image().cpu_at_start == 0),
      start_(std::clamp(record().start_time, store.settings().start_time, this->image().first_seen)),
      counted_until_(start_) {
  report::ProcessLife& life = log_.process(id_);
  life.pid = pid() != 0 ? pid() : this->image().inner_pid;
  life.parent = record().parent;
  if (pid() != 0 && this->image().in_other_namespace) life.parent = proc::parent_of(pid());
  life.name = this->image().name;
  life.known.set(bit_of(Metric::cpu));
  if (born_in_profile_) {
    life.start = start_;
  } else {
    start_from_now();
  }
}

void ProcessActivity::start_from_now() {
  for (const pid_t tid : proc::threads_of(pid())) read(tid, watch(tid), proc::counts_delays());
  for (auto& [tid, thread] : threads_) thread.unlogged = {};
  counted_ = {};
  busy_.clear();
  latest_ = read_process(pid()).value_or(ProcessCounters{});
}

bool ProcessActivity::continue_as(store::Id next) {
  const bool is_same = is_in_exec() && tracked_.find(next)->inner_pid == image().inner_pid &&
                       store_.processes()[next].pid_namespace == record().pid_namespace;
  if (!is_same) return false;
  images_.push_back(next);
  log_.process(id_).name = image().name;
  return true;
}

std::uint64_t ProcessActivity::cpu_used() const {
  std::uint64_t used = 0;
  for (const store::Id id : images_) used += tracked_.cpu_used(id);
  return used;
}

ProcessActivity::WatchedThread& ProcessActivity::watch(pid_t tid) {
  const auto [entry, is_new] = threads_.try_emplace(tid);
  if (is_new) entry->second = {.id = log_.new_id(), .life = {id_, image().inner_pid, image().name}};
  return entry->second;
}

void ProcessActivity::read(pid_t tid, WatchedThread& thread, bool counts_delays) {
  const auto cpu = thread.latest ? std::optional((*thread.latest)[Metric::cpu]) : std::nullopt;
  const auto [counters, gone] = read_thread(pid(), tid, cpu, counts_delays);
  thread.gone = gone;
  if (gone) return void(busy_.try_emplace(tid));
  read_at_ = now();
  if (!counters) {
    if (thread.unlogged.empty()) thread.logged_until = read_at_;
    return;
  }
  // A thread that is not busy has been idle for as long as the process's clock has been accounted for.
  if (!busy_.contains(tid)) thread.logged_until = std::max(thread.logged_until, counted_until_);
  busy_[tid] = read_at_;
  thread.life = {id_, counters->inner_id, counters->name};
  log_.process(id_).known |= counters->known;
  // Less CPU time than before means that another thread has the id now.
  if (!thread.latest || counters->counts[Metric::cpu] < cpu) thread.latest = cpu ? counters->counts : Counts{};
  const Counts more = counters->counts.beyond(*thread.latest);
  *thread.latest += more;
  thread.unlogged += more;
  counted_ += more;
}

void ProcessActivity::read_busy_threads(bool counts_delays) {
  constexpr std::uint64_t kLately = kSecond;
  const std::uint64_t time = now();
  std::erase_if(busy_, [&](const std::pair<pid_t, std::uint64_t>& entry) { return entry.second + kLately < time; });
  // The clock stands still once an `exec` has loaded a program without the agent.
  const bool has_run = std::exchange(cpu_at_round_, cpu_used()) != cpu_used() || is_in_exec();
  for (const auto& [tid, ran_at] : busy_) {
    if (has_run) {
      read(tid, threads_.at(tid), counts_delays);
    } else {
      threads_.at(tid).logged_until = time;
    }
  }
  if (!needs_sweep()) counted_until_ = time;
}

bool ProcessActivity::read_whole_process() {
  whole_[Metric::cpu] = cpu_used();
  const auto counters = read_process(pid());
  if (!counters) return true;
  const bool has_reaped = counters->child_faults_after != latest_.child_faults_before;
  const Counts more = counters->counts.beyond(latest_.counts);
  whole_ += more;
  latest_.counts += more;
  latest_.child_faults_before = counters->child_faults_before;
  return !has_reaped;
}

void ProcessActivity::sweep(bool counts_delays) {
  // The whole is read before its parts, so what a thread does in between is never counted twice.
  const bool io_is_own = read_whole_process();
  for (const pid_t tid : proc::threads_of(pid())) watch(tid);
  for (auto& [tid, thread] : threads_) read(tid, thread, counts_delays);
  for (const Metric metric : kIoMetrics) {
    if (!io_is_own) whole_[metric] = counted_[metric];
  }
  if (is_gone()) return;
  read_at_ = now();
  log_rest(std::exchange(counted_until_, read_at_), read_at_);
}

void ProcessActivity::log_rest(std::uint64_t start, std::uint64_t end) {
  const Counts rest = whole_.beyond(counted_);
  if (rest.empty()) return;
  counted_ += rest;
  log_.add({start, end, Subject::process, id_, rest});
}

void ProcessActivity::log(WatchedThread& thread, std::uint64_t end) {
  constexpr std::uint64_t kSlack = 20 * kMillisecond;
  if (thread.unlogged.empty()) return;
  Counts counts = std::exchange(thread.unlogged, {});
  const std::uint64_t start = std::clamp(std::exchange(thread.logged_until, end), start_, std::max(start_, end));
  // The kernel counts a wait when it ends. What does not fit since the last reading came before it.
  for (const Metric wait : {Metric::queued, Metric::io_wait}) {
    const std::uint64_t room = end - std::min(end, start + counts[Metric::cpu]);
    if (counts[wait] <= room + kSlack || start == start_) continue;
    Counts earlier;
    earlier[wait] = counts[wait] - std::exchange(counts[wait], room);
    log_.add(thread.life,
             {start - std::min(earlier[wait], start - start_), start, Subject::thread, thread.id, earlier});
  }
  log_.add(thread.life, {start, thread.listed_at = end, Subject::thread, thread.id, counts});
}

void ProcessActivity::log_idle_threads(std::uint64_t end) {
  const std::uint64_t start = std::max(start_, log_.forgotten_until());
  for (auto& [tid, thread] : threads_) {
    if (thread.listed_at <= start && thread.latest && !thread.gone)
      log_.add(thread.life, {start, thread.listed_at = end, Subject::thread, thread.id});
  }
}

void ProcessActivity::log_threads() {
  for (auto entry = busy_.begin(); entry != busy_.end();) {
    WatchedThread& thread = threads_.at(entry->first);
    log(thread, read_at_);
    const bool gone = thread.gone;
    if (gone) threads_.erase(entry->first);
    entry = gone ? busy_.erase(entry) : std::next(entry);
  }
}

/// The agent's counts are for the process's whole life, and cover threads that no reading saw.
void ProcessActivity::log_final_counts(std::uint64_t end) {
  const store::ExitRecord& exit = record().exit;
  const auto at_least = [&](Metric metric, std::uint64_t value) {
    whole_[metric] = std::max(whole_[metric], value);
    log_.process(id_).known.set(bit_of(metric));
  };
  at_least(Metric::user_time, exit.user_time);
  at_least(Metric::system_time, exit.system_time);
  at_least(Metric::minor_faults, exit.minor_faults);
  at_least(Metric::major_faults, exit.major_faults);
  if (exit.queued != 0) at_least(Metric::queued, exit.queued - 1);
  if (exit.has_io != 0) {
    at_least(Metric::io_operations, exit.io_operations);
    at_least(Metric::io_bytes, exit.io_bytes);
    at_least(Metric::disk_bytes, exit.disk_bytes);
  }
  // Nothing tells when threads that ended made their last switches, so those are spread over the whole life.
  if (exit.had_one_thread == 0) log_rest(counted_until_, end);
  at_least(Metric::voluntary_switches, exit.voluntary_switches);
  at_least(Metric::involuntary_switches, exit.involuntary_switches);
  if (exit.had_one_thread == 0) return log_rest(start_, end);

  WatchedThread& thread = watch(pid());
  const Counts rest = whole_.beyond(counted_);
  thread.logged_until = std::max(thread.logged_until, counted_until_);
  thread.unlogged += rest;
  counted_ += rest;
}

void ProcessActivity::finish(bool counts_delays) {
  const store::ExitRecord& exit = record().exit;
  const std::uint64_t seen_gone = is_gone() ? std::max(image().ended_at, image().first_seen) : now();
  const std::uint64_t last_alive = std::max({start_ + 1, read_at_, counted_until_});
  const std::uint64_t end = std::max(is_exiting() ? std::min(exit.time.load(), seen_gone) : seen_gone, last_alive);

  log_idle_threads(end);
  // Until it is reaped, a process's first thread can be read.
  if (pid() != 0 && (!is_gone() || proc::Status(pid()).state() == 'Z')) sweep(counts_delays);
  whole_[Metric::cpu] = cpu_used();
  if (is_exiting() && born_in_profile_) log_final_counts(end);
  log_rest(counted_until_, end);
  for (auto& [tid, thread] : threads_) log(thread, end);

  report::ProcessLife& life = log_.process(id_);
  life.end = end;
  life.status = image().status;
  if (!life.status && is_exiting() && exit.has_code != 0) life.status = W_EXITCODE(exit.code, 0);
}

}  // namespace stacktap

#include "record/sources/activity/activity_monitor.h"

#include <algorithm>

#include "record/system/clock.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

constexpr std::uint64_t kRound = 100 * kMillisecond;
constexpr std::uint64_t kMachineRound = 250 * kMillisecond;
constexpr std::uint32_t kCpusPerMachineRound = 8;  ///< More are read less often, to keep recordings small.

}  // namespace

void ActivityMonitor::take_in_processes() {
  for (; next_image_ < tracked_.all().size(); ++next_image_) unfinished_.push_back(next_image_);
  std::erase_if(unfinished_, [this](store::Id image) {
    if (tracked_.find(image)->inner_pid == 0) return false;
    const bool goes_on = std::any_of(processes_.rbegin(), processes_.rend(),
                                     [image](ProcessActivity& process) { return process.continue_as(image); });
    if (goes_on) return true;
    const ProcessActivity& process = processes_.emplace_back(store_, tracked_, log_, image);
    if (image == 1 || !process.was_born_in_profile()) machine_.follow_cgroup_of(process.pid());
    return true;
  });
}

void ActivityMonitor::finish_processes(bool is_last_chance) {
  const bool knows_every_image = !tracked_.has_newcomers();
  processes_.remove_if([&](ProcessActivity& process) {
    // Under `STACKTAP=` the first process waits in its exit for the report.
    const bool has_ended = is_last_chance ? process.is_gone() || process.is_exiting()
                                          : process.is_gone() && (!process.is_in_exec() || knows_every_image);
    if (has_ended) process.finish(counts_delays_);
    return has_ended;
  });
}

void ActivityMonitor::read_processes(bool sweeps_all) {
  // A thread's last moments may go unread, which matters most in a short run.
  const std::uint64_t time = now();
  const std::uint64_t round = std::min((time - store_.settings().start_time) / 20, kRound);
  next_round_ = std::max(time + round, within_budget([this] {
                           for (ProcessActivity& process : processes_) process.read_busy_threads(counts_delays_);
                         }));
  if (sweeps_all || time >= next_sweep_) {
    next_sweep_ = within_budget([&] {
      for (ProcessActivity& process : processes_) {
        if (sweeps_all || process.needs_sweep()) process.sweep(counts_delays_);
      }
    });
  }
  for (ProcessActivity& process : processes_) process.log_threads();
}

void ActivityMonitor::update() {
  take_in_processes();
  finish_processes(false);
  const std::uint64_t time = now();
  if (time >= next_machine_reading_) {
    counts_delays_ = proc::counts_delays();
    const std::uint32_t rounds = (machine_.machine().cpus + kCpusPerMachineRound - 1) / kCpusPerMachineRound;
    next_machine_reading_ = std::max(time + rounds * kMachineRound, within_budget([this] { machine_.read(); }));
  }
  if (time >= next_round_) read_processes(false);
}

void ActivityMonitor::catch_up() {
  take_in_processes();
  finish_processes(true);
  machine_.read();
  read_processes(true);
  for (ProcessActivity& process : processes_) process.log_idle_threads(now());
}

void ActivityMonitor::fill(SnapshotBuilder& part) {
  part.run().activity = log_.between(part.start(), part.end());
  part.run().activity.machine = machine_.machine();
  const std::uint64_t minor = log_.total()[report::Metric::minor_faults];
  const std::uint64_t major = log_.total()[report::Metric::major_faults];
  for (const Event event : store_.settings().plan.events()) {
    if (event == find_event("page-faults")) part.add_unsampled_count(event, minor + major, 0);
    if (event == find_event("minor-faults")) part.add_unsampled_count(event, minor, 0);
    if (event == find_event("major-faults")) part.add_unsampled_count(event, major, 0);
  }
}

}  // namespace stacktap

#include "record/sources/activity/task_counters.h"

#include <fmt/core.h>

#include "record/sources/activity/fault_delays.h"
#include "record/system/clock.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

using report::Metric;

/// Fields of `stat`, as proc(5) numbers them.
enum StatField : std::uint8_t {
  kMinorFaults = 10,
  kChildMinorFaults = 11,
  kMajorFaults = 12,
  kUserTicks = 14,
  kSystemTicks = 15,
  kBlockIoTicks = 42,
};

void parse_io(std::string_view io, TaskCounters& counters) {
  if (io.empty()) return;
  const auto field = [io](std::string_view key) { return proc::keyed_number(io, key).value_or(0); };
  counters.set(Metric::io_operations, field("syscr:") + field("syscw:"));
  counters.set(Metric::io_bytes, field("rchar:") + field("wchar:"));
  counters.set(Metric::disk_bytes, field("read_bytes:") + field("write_bytes:"));
}

void parse_stat(std::string_view stat, TaskCounters& counters) {
  counters.set(Metric::minor_faults, proc::stat_number(stat, kMinorFaults));
  counters.set(Metric::major_faults, proc::stat_number(stat, kMajorFaults));
  counters.set(Metric::user_time, proc::stat_number(stat, kUserTicks) * proc::tick());
  counters.set(Metric::system_time, proc::stat_number(stat, kSystemTicks) * proc::tick());
}

}  // namespace

std::optional<TaskCounters> parse_thread_counters(const ThreadFiles& files, bool counts_delays) {
  const std::size_t name_start = files.stat.find('(');
  const std::size_t name_end = files.stat.rfind(')');
  if (name_end == std::string::npos || name_start > name_end || files.status.empty()) return std::nullopt;
  const proc::Status status = proc::Status::parse(files.status);
  TaskCounters counters{.name = files.stat.substr(name_start + 1, name_end - name_start - 1),
                        .inner_id = status.inner_id()};
  parse_stat(files.stat, counters);
  if (std::string_view schedstat = files.schedstat; !schedstat.empty()) {
    counters.set(Metric::cpu, take_number(schedstat));
    counters.set(Metric::queued, take_number(schedstat));
  } else {
    counters.set(Metric::cpu, counters.counts[Metric::user_time] + counters.counts[Metric::system_time]);
  }
  counters.set(Metric::agent_time, counters.name == protocol::kServiceThreadName ? counters.counts[Metric::cpu] : 0);
  counters.set(Metric::voluntary_switches, status.number("voluntary_ctxt_switches"));
  counters.set(Metric::involuntary_switches, status.number("nonvoluntary_ctxt_switches"));
  if (counts_delays) counters.set(Metric::io_wait, proc::stat_number(files.stat, kBlockIoTicks) * proc::tick());
  parse_io(files.io, counters);
  return counters;
}

ThreadReading read_thread(pid_t pid, pid_t tid, std::optional<std::uint64_t> cpu, bool counts_delays) {
  const std::string directory = fmt::format("/proc/{}/task/{}/", pid, tid);
  ThreadFiles files{.schedstat = proc::read_file(directory + "schedstat")};
  if (std::string_view text = files.schedstat; !text.empty() && take_number(text) == cpu) return {};
  files.io = proc::read_file(directory + "io");
  files.stat = proc::read_file(directory + "stat");
  files.status = proc::read_file(directory + "status");
  auto counters = parse_thread_counters(files, counts_delays);
  if (!counters) return {.gone = true};
  if (const auto delay = counts_delays ? fault_delay_of(tid) : std::nullopt) counters->set(Metric::fault_time, *delay);
  return {std::move(counters)};
}

std::optional<ProcessCounters> read_process(pid_t pid) {
  const std::string before = proc::read(pid, "stat");
  const std::string io = proc::read(pid, "io");
  const std::string after = proc::read(pid, "stat");
  if (before.empty() || after.empty()) return std::nullopt;
  TaskCounters counters;
  parse_io(io, counters);
  parse_stat(after, counters);
  return ProcessCounters{counters.counts, proc::stat_number(before, kChildMinorFaults),
                         proc::stat_number(after, kChildMinorFaults)};
}

}  // namespace stacktap

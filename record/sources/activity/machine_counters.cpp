#include "record/sources/activity/machine_counters.h"

#include <sys/utsname.h>

#include <algorithm>
#include <utility>

#include "record/system/clock.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

using report::Metric;

void skip_spaces(std::string_view& text) { text.remove_prefix(std::min(text.find_first_not_of(' '), text.size())); }

/// Lines of `cpuN user nice system idle iowait irq softirq ...`.
void parse_times(std::string_view stat, CpuCounters& counters) {
  while (!stat.empty()) {
    std::string_view line = take_item(stat, '\n');
    if (!line.starts_with("cpu") || line.starts_with("cpu ")) continue;
    line.remove_prefix(3);
    report::Counts& counts = counters.by_cpu[static_cast<std::uint32_t>(take_number(line))];
    std::array<std::uint64_t, 7> ticks{};
    for (std::uint64_t& field : ticks) field = take_number(line);
    counts[Metric::idle] = (ticks[3] + ticks[4]) * proc::tick();
    counts[Metric::interrupt_time] = (ticks[5] + ticks[6]) * proc::tick();
    counters.known.set(bit_of(Metric::idle)).set(bit_of(Metric::interrupt_time));
  }
}

/// A heading of the online CPUs, and a line of counts for each source. `ERR` and `MIS` belong to no CPU.
void parse_interrupts(std::string_view text, CpuCounters& counters) {
  std::vector<std::uint64_t*> columns;
  std::string_view heading = take_item(text, '\n');
  for (skip_spaces(heading); heading.starts_with("CPU"); skip_spaces(heading)) {
    heading.remove_prefix(3);
    columns.push_back(&counters.by_cpu[static_cast<std::uint32_t>(take_number(heading))][Metric::interrupts]);
    counters.known.set(bit_of(Metric::interrupts));
  }
  while (!text.empty()) {
    std::string_view line = take_item(text, '\n');
    const std::string_view source = take_item(line, ':');
    if (source.ends_with("ERR") || source.ends_with("MIS")) continue;
    for (std::uint64_t* sum : columns) {
      skip_spaces(line);
      *sum += take_number(line);
    }
  }
}

CpuCounters read_cpus() {
  return parse_cpu_counters(proc::read_file("/proc/stat"), proc::read_file("/proc/interrupts"));
}

}  // namespace

CpuCounters parse_cpu_counters(std::string_view stat, std::string_view interrupts) {
  CpuCounters counters;
  parse_times(stat, counters);
  parse_interrupts(interrupts, counters);
  return counters;
}

MachineCounters::MachineCounters(UsageLog& log) : log_(log), cpus_(read_cpus()), read_at_(now()) {
  utsname system{};
  uname(&system);
  machine_ = {.cpus = static_cast<std::uint32_t>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L)),
              .memory = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
              .kernel = std::string(system.sysname) + ' ' + system.release,
              .known = cpus_.known};
}

void MachineCounters::follow_cgroup_of(pid_t pid) {
  std::string cgroups = proc::read(pid, "cgroup");
  // If the first process has ended already, it was launched from here.
  if (cgroups.empty() && followed_.empty()) cgroups = proc::read(getpid(), "cgroup");
  if (followed_.insert(cgroups).second) cgroups_.follow(cgroups, proc::read(getpid(), "mountinfo"));
  machine_.known |= cgroups_.known();
}

void MachineCounters::read() {
  const CpuCounters before = std::exchange(cpus_, read_cpus());
  const std::uint64_t start = std::exchange(read_at_, now());
  for (const auto& [cpu, counts] : cpus_.by_cpu) {
    const auto earlier = before.by_cpu.find(cpu);
    if (earlier != before.by_cpu.end())
      log_.add({start, read_at_, report::Subject::cpu, cpu, counts.beyond(earlier->second)});
  }
  const report::Counts more = cgroups_.read();
  if (!more.empty()) log_.add({start, read_at_, report::Subject::cgroup, 0, more});
}

}  // namespace stacktap

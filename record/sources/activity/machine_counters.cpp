#include "record/sources/activity/machine_counters.h"

#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "record/system/clock.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

using report::Metric;

bool lists(std::string_view list, std::string_view item) {
  while (!list.empty()) {
    if (take_item(list, ',') == item) return true;
  }
  return false;
}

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

/// The path of the process's cgroup. `controller` is empty for the one hierarchy of cgroup v2.
std::optional<std::string_view> cgroup_path(std::string_view cgroups, std::string_view controller) {
  while (!cgroups.empty()) {
    std::string_view line = take_item(cgroups, '\n');
    take_item(line, ':');
    const std::string_view controllers = take_item(line, ':');
    if (controller.empty() ? controllers.empty() : lists(controllers, controller)) return line;
  }
  return std::nullopt;
}

}  // namespace

CpuCounters parse_cpu_counters(std::string_view stat, std::string_view interrupts) {
  CpuCounters counters;
  parse_times(stat, counters);
  parse_interrupts(interrupts, counters);
  return counters;
}

std::string find_cgroup_file(std::string_view cgroups, std::string_view mounts, std::string_view controller,
                             std::string_view name, std::string_view key) {
  namespace fs = std::filesystem;
  while (!mounts.empty()) {
    // `id parent device root mount-point ... - type source options`
    std::string_view line = take_item(mounts, '\n');
    for (int skipped = 0; skipped < 3; ++skipped) take_item(line, ' ');
    const fs::path root = take_item(line, ' ');
    const fs::path mount_point = take_item(line, ' ');
    const bool is_v2 = line.find(" - cgroup2 ") != std::string_view::npos;
    const bool is_v1 = line.find(" - cgroup ") != std::string_view::npos;
    if (!is_v2 && !(is_v1 && lists(line.substr(line.rfind(' ') + 1), controller))) continue;
    const auto path = cgroup_path(cgroups, is_v2 ? "" : controller);
    fs::path below = path ? fs::path(*path).lexically_relative(root) : fs::path();
    if (below.empty() || *below.begin() == "..") continue;
    for (;; below = below.parent_path()) {
      std::string file = (mount_point / below / name).lexically_normal();
      if (proc::keyed_number(proc::read_file(file), key)) return file;
      if (below.empty()) break;
    }
  }
  return {};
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
  if (std::exchange(follows_cgroup_, true)) return;
  std::string cgroups = proc::read(pid, "cgroup");
  if (cgroups.empty()) cgroups = proc::read(getpid(), "cgroup");  // It has ended already, so it was launched from here.
  const std::string mounts = proc::read(getpid(), "mountinfo");
  throttling_file_ = find_cgroup_file(cgroups, mounts, "cpu", "cpu.stat", "nr_throttled");
  oom_file_ = find_cgroup_file(cgroups, mounts, "memory", "memory.events", "oom_kill");
  if (oom_file_.empty()) oom_file_ = find_cgroup_file(cgroups, mounts, "memory", "memory.oom_control", "oom_kill");
  cgroup_ = read_cgroup();
}

report::Counts MachineCounters::read_cgroup() {
  report::Counts counts = cgroup_;
  const auto take = [&](Metric metric, std::string_view text, std::string_view key, std::uint64_t unit) {
    const auto number = proc::keyed_number(text, key);
    if (!number) return;
    counts[metric] = *number * unit;
    machine_.known.set(bit_of(metric));
  };
  const std::string throttling = proc::read_file(throttling_file_);
  take(Metric::throttles, throttling, "nr_throttled", 1);
  take(Metric::throttled_time, throttling, "throttled_time", 1);
  take(Metric::throttled_time, throttling, "throttled_usec", 1000);
  take(Metric::oom_kills, proc::read_file(oom_file_), "oom_kill", 1);
  return counts;
}

void MachineCounters::read() {
  const CpuCounters before = std::exchange(cpus_, read_cpus());
  const std::uint64_t start = std::exchange(read_at_, now());
  for (const auto& [cpu, counts] : cpus_.by_cpu) {
    const auto earlier = before.by_cpu.find(cpu);
    if (earlier != before.by_cpu.end())
      log_.add({start, read_at_, report::Subject::cpu, cpu, counts.beyond(earlier->second)});
  }
  const report::Counts earlier = std::exchange(cgroup_, read_cgroup());
  if (cgroup_ != earlier) log_.add({start, read_at_, report::Subject::cgroup, 0, cgroup_.beyond(earlier)});
}

}  // namespace stacktap

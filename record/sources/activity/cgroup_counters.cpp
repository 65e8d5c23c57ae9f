#include "record/sources/activity/cgroup_counters.h"

#include <filesystem>
#include <utility>

#include "record/system/procfs.h"

namespace stacktap {
namespace {

bool lists(std::string_view list, std::string_view item) {
  while (!list.empty()) {
    if (take_item(list, ',') == item) return true;
  }
  return false;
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

/// The directory of the process's `controller` cgroup and of each above it, nearest first.
std::vector<std::filesystem::path> cgroup_directories(std::string_view cgroups, std::string_view mounts,
                                                      std::string_view controller) {
  namespace fs = std::filesystem;
  std::vector<fs::path> directories;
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
    for (; !below.empty() && below != "."; below = below.parent_path()) directories.push_back(mount_point / below);
    directories.push_back(mount_point);
  }
  return directories;
}

}  // namespace

report::Counts CgroupCounters::read_file(const std::string& file) {
  using report::Metric;
  const std::string text = proc::read_file(file);
  report::Counts counts;
  const auto take = [&](Metric metric, std::string_view key, std::uint64_t unit) {
    if (const auto number = proc::keyed_number(text, key)) counts[metric] = *number * unit, known_.set(bit_of(metric));
  };
  take(Metric::throttles, "nr_throttled", 1);
  take(Metric::throttled_time, "throttled_time", 1);
  take(Metric::throttled_time, "throttled_usec", 1000);
  take(Metric::oom_kills, "oom_kill", 1);
  return counts;
}

bool CgroupCounters::follow_file(const std::string& file, std::string_view key) {
  if (proc::read_file(file).find(key) == std::string::npos) return false;
  latest_.try_emplace(file, read_file(file));
  return true;
}

void CgroupCounters::follow(std::string_view cgroups, std::string_view mounts) {
  for (const auto& directory : cgroup_directories(cgroups, mounts, "cpu")) {
    // From Linux 6.6 the second also has the time lost to limits above, which a container cannot see.
    for (const char* name : {"cpu.stat", "cpu.stat.local"}) follow_file(directory / name, "throttled_");
  }
  for (const auto& directory : cgroup_directories(cgroups, mounts, "memory")) {
    if (follow_file(directory / "memory.events", "oom_kill ") ||
        follow_file(directory / "memory.oom_control", "oom_kill "))
      break;
  }
}

report::Counts CgroupCounters::read() {
  report::Counts most;
  for (auto& [file, latest] : latest_) {
    const report::Counts more = read_file(file).beyond(latest);
    latest += more;
    most += more.beyond(most);
  }
  return most;
}

}  // namespace stacktap

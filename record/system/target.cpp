#include "record/system/target.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/fd.h"
#include "record/system/procfs.h"
#include "report/text/suggestion.h"

namespace stacktap {
namespace {

bool is_named(pid_t pid, const std::string& name) {
  const auto base_name = [](const std::string& path) { return std::filesystem::path(path).filename().string(); };
  if (proc::name_of(pid) == name) return true;
  const auto arguments = proc::arguments_of(pid);
  if (!arguments.empty() && (arguments.front() == name || base_name(arguments.front()) == name)) return true;
  const std::string program = proc::read_link(proc::path(pid, "exe"));
  return program == name || base_name(program) == name;
}

std::vector<pid_t> processes_named(const std::string& name) {
  std::vector<pid_t> named = proc::all_processes();
  std::erase_if(named,
                [&](pid_t pid) { return pid == getpid() || !is_named(pid, name) || proc::living_thread(pid) == 0; });
  return named;
}

[[noreturn]] void refuse_name(const std::string& name) {
  std::vector<std::string> names;
  for (const pid_t pid : proc::all_processes()) {
    const bool is_kernel_thread = proc::arguments_of(pid).empty();
    if (pid != getpid() && !is_kernel_thread) names.push_back(proc::name_of(pid));
  }
  fail("no process is named '{}'.{} Give a PID, or launch it with: stacktap run -- {}", name,
       report::did_you_mean(name, names), name);
}

pid_t find_by_name(const std::string& name) {
  const std::vector<pid_t> named = processes_named(name);
  std::vector<pid_t> eldest = named;
  std::erase_if(eldest, [&](pid_t pid) { return std::ranges::count(named, proc::Status(pid).number("PPid")) != 0; });
  if (eldest.empty()) refuse_name(name);
  if (eldest.size() == 1) return eldest.front();

  std::string candidates;
  for (const pid_t pid : eldest) candidates += fmt::format("\n  {:>7}  {:.100}", pid, proc::command_line_of(pid));
  fail("{} processes are named '{}'. Give one PID:{}", eldest.size(), name, candidates);
}

pid_t find_by_id(const std::string& text) {
  pid_t id = 0;
  std::from_chars(text.data(), text.data() + text.size(), id);
  const proc::Status status(id);
  if (!status.exists()) fail("there is no process {}. Check the PID, or give the process's name", text);
  return static_cast<pid_t>(status.number("Tgid"));
}

/// A wrapper such as `setpriv` or `gosu` is out of reach, even for the user it changes to, until its `exec`.
void wait_out_wrapper(pid_t pid) {
  constexpr std::uint64_t kLongestWrapper = 2 * kSecond;
  const auto is_denied = [pid] { return !Fd::open(proc::path(pid, "maps")) && errno == EACCES; };
  while (is_denied() && is_younger(pid, kLongestWrapper)) sleep_for(2 * kMillisecond);
}

}  // namespace

std::optional<std::uint64_t> age_of(pid_t pid) {
  constexpr int kStartTimeField = 22;
  const std::string stat = proc::read(pid, "stat");
  const auto time = read_clock(CLOCK_BOOTTIME);
  if (stat.empty() || !time) return std::nullopt;
  return *time - std::min(*time, proc::stat_number(stat, kStartTimeField) * proc::tick());
}

bool any_process_is_named(const std::string& name) { return !processes_named(name).empty(); }

pid_t find_target(const std::string& target) {
  if (target.empty()) wrong_call("the target is empty. Give a PID or a process name");
  const pid_t pid = is_name(target) ? find_by_name(target) : find_by_id(target);
  wait_out_wrapper(pid);
  return pid;
}

std::vector<pid_t> find_targets(const std::vector<std::string>& targets) {
  std::vector<pid_t> pids;
  for (const std::string& target : targets) {
    if (const pid_t pid = find_target(target); std::ranges::count(pids, pid) == 0) pids.push_back(pid);
  }
  return pids;
}

std::vector<pid_t> children_to_profile(pid_t pid) {
  std::vector<pid_t> children = proc::children_of(pid);
  std::erase_if(children, [](pid_t child) {
    const std::string name = proc::name_of(child);
    return child == getpid() || name == "stacktap" || name == "stacktap-parent" || name == "stacktap-serve" ||
           proc::living_thread(child) == 0;
  });
  return children;
}

std::string describe_process(pid_t pid) { return fmt::format("{} ({})", pid, proc::name_of(pid)); }

std::string describe_processes(const std::vector<pid_t>& pids) {
  std::string text = pids.size() == 1 ? "process " : "processes ";
  for (const pid_t pid : pids) text += (pid == pids.front() ? "" : ", ") + describe_process(pid);
  return text;
}

}  // namespace stacktap

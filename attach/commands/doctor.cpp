// The commands that say what will work, without running anything in a process.
#include <sys/utsname.h>
#include <zlib.h>

#include <iostream>

#include "attach/commands/commands.h"
#include "attach/control/agent.h"
#include "attach/control/without_agent.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/outside_rights.h"
#include "record/system/own_process.h"
#include "record/system/perf_events.h"
#include "record/system/procfs.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

void print(std::string_view verdict, std::string_view subject, std::string_view text) {
  std::cout << printable_lines(fmt::format("{:<6}{:<18}{}\n", verdict, subject, text));
}

/// Empty if the kernel's configuration is nowhere to be read.
std::string kernel_configuration(const std::string& release) {
  for (const std::string& path : {std::string("/proc/config.gz"), "/boot/config-" + release}) {
    gzFile file = gzopen(path.c_str(), "rbe");
    if (file == nullptr) continue;
    std::string text(1U << 20U, '\0');
    text.resize(static_cast<std::size_t>(std::max(gzread(file, text.data(), static_cast<unsigned>(text.size())), 0)));
    gzclose(file);
    return text;
  }
  return {};
}

void examine_machine() {
  utsname system{};
  uname(&system);
  const std::string release = &system.release[0];
  const bool recent = strverscmp(release.c_str(), kOldestKernel) >= 0;
  print(recent ? "ok" : "no", "kernel",
        fmt::format("Linux {}{}", release, recent ? "" : fmt::format("; stacktap needs {} or later", kOldestKernel)));
  print("ok", "agent", agent_library());
  if (!kRunsX86Code) {
    print("no", "on " STACKTAP_ARCHITECTURE, "-e trace, --span of a function, Java frames, and Go's own unwind tables");
  }

  const std::string configuration = kernel_configuration(release);
  const std::uint64_t rate = kSecond / store::settings_for({}).tick;
  if (configuration.find("\nCONFIG_POSIX_CPU_TIMERS_TASK_WORK=y") != std::string::npos) {
    print("ok", "CPU timers", fmt::format("up to {} Hz, and they never interrupt a system call", rate));
  } else {
    print(
        "maybe", "CPU timers",
        fmt::format("up to {} Hz; without CONFIG_POSIX_CPU_TIMERS_TASK_WORK, which {}, one may end a sleep with EINTR",
                    rate, configuration.empty() ? "could not be checked" : "this kernel lacks"));
  }
  const auto perf_obstacle = obstacle_to_counter(kCpuClock);
  print(perf_obstacle ? "no" : "ok", "higher rates",
        perf_obstacle.value_or("perf events work, so -i 1ms and -i 100us do"));

  const auto kernel_obstacle = obstacle_to_kernel_frames();
  print(kernel_obstacle ? "no" : "ok", "--kernel", kernel_obstacle.value_or("the kernel can be sampled and named"));

  const int scope = proc::setting("kernel/yama/ptrace_scope").value_or(0);
  if (scope == 0 || (scope < 3 && geteuid() == 0)) {
    print("ok", "attaching", geteuid() == 0 ? "to any process" : "to this user's processes");
  } else {
    const Obstacle obstacle = explain_denial({.yama_scope = scope});
    print("no", "attaching", fmt::format("{}. {}", obstacle.cause, obstacle.way_out));
  }
  print("ok", "launching", "`stacktap run` and LD_PRELOAD need no privileges");
}

/// Why `pid` cannot be profiled now; or how it can, in `how`.
std::optional<Obstacle> examine_process(pid_t pid, const InjectOptions& options, std::string& how) {
  if (auto obstacle = obstacle_to_asking(pid)) return obstacle;
  try {
    how = "is being profiled now; `stacktap dump` will work";
    if (ask(protocol::Listener::recorder, pid, protocol::Command::status)) return std::nullopt;
    how = "has the agent, which answers; no ptrace is needed";
    if (ask_agent(pid, protocol::Command::hello)) return std::nullopt;
  } catch (const std::runtime_error& error) {
    return Obstacle{error.what(), kLaunchInstead};
  }
  how = proc::Status(pid).number("Seccomp") == 0 ? "can be attached to"
                                                 : "can be attached to, as far as can be seen of its seccomp filter";
  return foresee_injection(pid, options);
}

void print_way(std::string_view way, const std::optional<Obstacle>& obstacle, std::string_view otherwise) {
  print(obstacle ? "no" : "ok", way, obstacle ? std::string_view(obstacle->cause) : otherwise);
}

/// Prints a line for each way to sample `pid`. Returns why perf events alone cannot, with the way out.
std::optional<std::string> examine_ways(pid_t pid, const std::optional<Obstacle>& for_agent) {
  print_way("agent", for_agent, "every event");
  auto forbidden = obstacle_to_outside();
  print_way("--outside", forbidden ? Obstacle{*forbidden} : obstacle_to_attaching(pid, false),
            may_sample_kernel() ? "cpu, wall and counters"
                                : "cpu, wall and counters; time in the kernel is measured, without its callers");
  print_way("--outside=stops", obstacle_to_attaching(pid, true), "cpu and wall, by stopping threads briefly");
  return forbidden;
}

}  // namespace

int doctor_command(const Invocation& invocation) {
  const pid_t pid = invocation.operands.empty() ? 0 : find_target(invocation.operands.front());
  examine_machine();
  if (pid == 0) return 0;
  std::string how;
  auto obstacle = examine_process(pid, {invocation.trust_seccomp}, how);
  const auto forbidden = examine_ways(pid, obstacle);
  if (obstacle && calls_for_outside(pid)) {
    how = fmt::format("will be sampled from outside: {}", obstacle->cause);
    obstacle->way_out += fmt::format(".\n{:24}Without the agent, {}", "", forbidden.value_or(""));
    if (!forbidden) obstacle.reset();
  }
  if (obstacle) how = fmt::format("cannot be attached to: {}.\n{:24}{}.", obstacle->cause, "", obstacle->way_out);
  print(obstacle ? "no" : "ok", "process", fmt::format("{} {}", describe_process(pid), how));
  return obstacle ? 1 : 0;
}

int list_command(const Invocation& invocation) {
  const pid_t pid = invocation.operands.empty() ? 0 : find_target(invocation.operands.front());
  for (const EventInfo& event : kEvents) {
    auto obstacle = event.is_counter() ? obstacle_to_counter(event.counter) : std::nullopt;
    if (!exists_here(static_cast<Event>(&event - kEvents.data()))) obstacle = kWhyNotHere;
    std::string text = obstacle.value_or(std::string(event.meaning));
    if (const auto slower = event.name == "cpu" ? obstacle_to_counter(kCpuClock) : std::nullopt) {
      text += "; at the kernel's tick rate at most, since " + *slower;
    }
    if (event.name == "wall" && pid != 0 && !Fd::open(proc::path(proc::living_thread(pid), "mem"))) {
      text += "; without ptrace rights, sleeping stacks are [no access]";
    }
    print(obstacle ? "no" : "ok", event.name, text);
  }
  if (pid == 0 || ask(protocol::Listener::recorder, pid, protocol::Command::status) ||
      ask_agent(pid, protocol::Command::hello))
    return 0;
  if (const auto obstacle = obstacle_to_injecting(pid); obstacle && calls_for_outside(pid)) {
    say(fmt::format("alloc, trace and exact lock times need the agent, which cannot enter process {}: {}. {}",
                    describe_process(pid), obstacle->cause,
                    obstacle_to_outside().value_or("The others are sampled from outside")));
  } else if (obstacle) {
    say(fmt::format("none of them can be attached to process {}: {}. {}", describe_process(pid), obstacle->cause,
                    obstacle->way_out));
  }
  return 0;
}

}  // namespace stacktap

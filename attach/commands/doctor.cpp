// The commands that say what will work, without running anything in a process.
#include <zlib.h>

#include <iostream>

#include "attach/commands/commands.h"
#include "attach/control/agent.h"
#include "attach/control/without_agent.h"
#include "record/sources/spans/breakpoints.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/kernel.h"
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

void print_way(std::string_view way, const std::optional<std::string>& obstacle, std::string_view otherwise) {
  print(obstacle ? "no" : "ok", way, obstacle ? std::string_view(*obstacle) : otherwise);
}

std::optional<std::string> with_way_out(const std::optional<Obstacle>& obstacle) {
  return obstacle ? std::optional(obstacle->cause + ". " + obstacle->way_out) : std::nullopt;
}

std::string what_outside_gives(bool reads_sleepers) {
  return fmt::format("{}{}", reads_sleepers ? "cpu, wall and counters" : "cpu and counters",
                     may_sample_kernel() ? "" : "; time in the kernel is measured, without its callers");
}

void examine_spans() try {
  static_cast<void>(measure_hit_cost());
  print("ok", "--span", "breakpoints time each call");
} catch (const std::runtime_error& error) {
  print("part", "--span", fmt::format("calls are estimated from samples, without breakpoints: {}", error.what()));
}

void examine_machine() {
  const std::string release = kernel_release();
  print_way("kernel", obstacle_to_agent(), "Linux " + release);
  print("ok", "library", agent_library());
  if (!kRunsX86Code) {
    print("no", "on " STACKTAP_ARCHITECTURE,
          "-e trace, exact times for --span, Java frames, and Go's own unwind tables");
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
  print_way("higher rates", obstacle_to_agent_counter(kCpuClock), "perf events work, so -i 1ms and -i 100us do");
  if (kRunsX86Code) examine_spans();
  print_way("--kernel", obstacle_to_kernel_frames(), "the kernel can be sampled and named");

  const Standing standing{
      .is_root = geteuid() == 0, .has_ptrace_capability = has_ptrace_capability(), .yama_scope = yama_scope()};
  const auto denial = traceable() == Traceable::anyone ? obstacle_to_agent() : with_way_out(explain_denial(standing));
  print_way("attaching", denial, standing.has_ptrace_capability ? "to any process" : "to this user's processes");
  print_way("launching", obstacle_to_agent(), "`stacktap run` and LD_PRELOAD need no privileges");
  if (const auto obstacle = obstacle_to_tracing_launched())
    print("no", "sleeping stacks", fmt::format("they are [no access], even in a launched program: {}", *obstacle));
}

/// The ways to sample a launched program without the agent.
void examine_ways_to_launch() {
  print_way("--outside", obstacle_to_outside(), what_outside_gives(traceable() != Traceable::nobody));
  print_way("--outside=stops", obstacle_to_tracing_launched(),
            traceable() == Traceable::anyone ? "cpu and wall, by stopping threads briefly"
                                             : "only under `stacktap run`, and without the command's children");
}

/// Why `pid` cannot be profiled now; or how it can, in `how`.
std::optional<Obstacle> examine_process(pid_t pid, const InjectOptions& options, std::string& how) {
  if (auto obstacle = obstacle_to_asking(pid)) return obstacle;
  if (const auto obstacle = obstacle_to_agent()) return Obstacle{*obstacle, "Use a newer kernel, or try --outside"};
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

/// Prints a line for each way to sample `pid`. Returns why perf events alone cannot, with the way out.
std::optional<std::string> examine_ways(pid_t pid, const std::optional<Obstacle>& for_agent) {
  print_way("agent", for_agent ? std::optional(for_agent->cause) : std::nullopt, "the events of `stacktap list PID`");
  auto forbidden = obstacle_to_outside();
  print_way("--outside", forbidden ? forbidden : with_way_out(obstacle_to_attaching(pid, false)),
            what_outside_gives(!obstacle_to_reading(pid)));
  print_way("--outside=stops", with_way_out(obstacle_to_attaching(pid, true)),
            "cpu and wall, by stopping threads briefly");
  print_way("stacks", with_way_out(obstacle_to_reading(pid)), "its threads can be read");
  return forbidden;
}

/// What a profile would get: of a process, or else of a program that is launched.
struct Prospect {
  std::optional<Obstacle> no_agent;
  bool is_refused = false;  ///< Whether it cannot be sampled from outside instead.
  bool reads_sleepers = traceable() != Traceable::nobody;
};

Prospect prospect_of(pid_t pid) {
  Prospect prospect;
  if (const auto obstacle = obstacle_to_agent())
    return {Obstacle{*obstacle, "Use a newer kernel, or try --outside"}, true};
  if (pid == 0) return prospect;
  std::string how;
  prospect.no_agent = examine_process(pid, {}, how);
  prospect.is_refused = prospect.no_agent && (!calls_for_outside(pid) || obstacle_to_outside());
  // A preloaded agent names the recorder to Yama.
  const auto agent = prospect.no_agent ? std::nullopt : ask_agent(pid, protocol::Command::hello);
  prospect.reads_sleepers =
      !obstacle_to_reading(pid) || (agent && agent->reply.preloaded && traceable() == Traceable::launched);
  return prospect;
}

void list_event(Event event, const Prospect& prospect) {
  const EventInfo& info = info_of(event);
  if (!exists_here(event)) return print("no", info.name, kWhyNotHere);
  if (prospect.is_refused || (prospect.no_agent && needs_agent(event)))
    return print("no", info.name, prospect.no_agent->cause);
  if (const auto obstacle = info.is_counter() ? obstacle_to_agent_counter(info.counter) : std::nullopt)
    return print("no", info.name, *obstacle);
  if (event == Event::lock && prospect.no_agent && !prospect.reads_sleepers)
    return print("no", info.name, "without the agent and without ptrace rights, no wait can be seen");

  std::string lack;
  if (event == Event::lock && prospect.no_agent) lack = "estimated from outside";
  if (event == Event::lock && !prospect.reads_sleepers) lack = "without ptrace rights, bare futexes are not seen";
  if (event == Event::wall && !prospect.reads_sleepers) lack = "without ptrace rights, sleeping stacks are [no access]";
  if (!lack.empty()) return print("part", info.name, fmt::format("{}; {}", info.meaning, lack));
  const auto slower = event == Event::cpu && !prospect.no_agent ? obstacle_to_agent_counter(kCpuClock) : std::nullopt;
  print("ok", info.name,
        fmt::format("{}{}", info.meaning, slower ? "; at the kernel's tick rate at most, since " + *slower : ""));
}

}  // namespace

int doctor_command(const Invocation& invocation) {
  const pid_t pid = invocation.operands.empty() ? 0 : find_target(invocation.operands.front());
  examine_machine();
  if (pid == 0) return examine_ways_to_launch(), 0;
  std::string how;
  auto obstacle = examine_process(pid, {invocation.trust_seccomp}, how);
  const auto forbidden = examine_ways(pid, obstacle);
  if (obstacle && !obstacle_to_agent() && calls_for_outside(pid)) {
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
  const Prospect prospect = prospect_of(pid);
  for (std::size_t event = 0; event < kEvents.size(); ++event) list_event(static_cast<Event>(event), prospect);
  if (pid == 0 || !prospect.no_agent) return 0;
  const auto& [cause, way_out, passing] = *prospect.no_agent;
  if (prospect.is_refused) {
    const auto forbidden = calls_for_outside(pid) ? obstacle_to_outside() : std::nullopt;
    say(fmt::format("none of them can be attached to process {}: {}. {}{}", describe_process(pid), cause, way_out,
                    forbidden ? ".\nWithout the agent, " + *forbidden : ""));
  } else {
    say(fmt::format("process {} is sampled from outside: {}. {}", describe_process(pid), cause, way_out));
  }
  return 0;
}

}  // namespace stacktap

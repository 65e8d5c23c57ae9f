#include "attach/control/crowd.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "record/system/clock.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

std::uint64_t runnable_on_machine() {
  const std::string load = proc::read_file("/proc/loadavg");
  std::string_view fields = load;
  for (int average = 0; average < 3; ++average) take_item(fields, ' ');
  return take_number(fields);
}

/// An estimate, from a few threads.
std::uint64_t runnable_in(pid_t pid) {
  constexpr std::size_t kMostLookedAt = 64;
  const std::vector<pid_t> threads = proc::threads_of(pid);
  const std::size_t step = threads.size() / kMostLookedAt + 1;
  std::uint64_t runnable = 0;
  for (std::size_t i = 0; i < threads.size(); i += step) {
    if (proc::stat_field(proc::read(pid, threads[i], "stat"), 3) == "R") runnable += step;
  }
  return runnable;
}

[[noreturn]] void stand_in_for(pid_t child, const SignalQueue& signals) {
  constexpr int kMostMilliseconds = 1000;  // Only if there is no descriptor for the child.
  const Fd handle(syscall(SYS_pidfd_open, child, 0));
  std::array<pollfd, 2> events{{{signals.fd(), POLLIN}, {handle.get(), POLLIN}}};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    poll(events.data(), events.size(), kMostMilliseconds);
    while (const auto signal = signals.next()) kill(child, static_cast<int>(signal->ssi_signo));
  }
  _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

}  // namespace

std::uint64_t round_of_crowd(pid_t pid) {
  // With fewer, the time outside the threads' first and last samples is under 2% of a profile of three seconds.
  constexpr std::uint64_t kFewestPerCpu = 8;
  constexpr std::uint64_t kShortestTurn = 4 * kMillisecond;
  cpu_set_t allowed;
  timespec tick{};
  if (sched_getaffinity(pid, sizeof allowed, &allowed) != 0 || clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0)
    return 0;
  const auto cpus = static_cast<std::uint64_t>(std::max(CPU_COUNT(&allowed), 1));
  if (runnable_on_machine() / cpus < kFewestPerCpu) return 0;
  const std::uint64_t runnable = runnable_in(pid);
  return runnable / cpus < kFewestPerCpu ? 0 : runnable * std::max<std::uint64_t>(tick.tv_nsec, kShortestTurn);
}

protocol::ThreadList inner_threads_of(pid_t pid) {
  const bool has_own_ids = proc::Status(pid).numbers("NSpid").size() > 1;
  protocol::ThreadList list;
  for (const pid_t tid : proc::threads_of(pid)) {
    if (!list.add(has_own_ids ? proc::Status(tid).inner_id() : tid)) break;
  }
  return list;
}

void get_ahead_of_crowd() { setpriority(PRIO_PROCESS, 0, PRIO_MIN); }

void leave_session_of_crowd(pid_t pid, const SignalQueue& signals) {
  if (getsid(pid) != getsid(0) || proc::setting("kernel/sched_autogroup_enabled") != 1 || round_of_crowd(pid) == 0)
    return;
  static_cast<void>(signal(SIGCHLD, SIG_DFL));  // Were it ignored, there would be no exit status to collect.
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child > 0) stand_in_for(child, signals);
  if (child < 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  setsid();
}

}  // namespace stacktap

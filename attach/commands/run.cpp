#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include "attach/commands/commands.h"
#include "attach/control/exec_hold.h"
#include "attach/control/span_request.h"
#include "attach/control/without_agent.h"
#include "core/protocol/preload_environment.h"
#include "core/protocol/program_file.h"
#include "record/recorder/schedule.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/own_process.h"
#include "report/text/shell_words.h"

namespace stacktap {
namespace {

/// What the helper changes in itself, and the command must not inherit.
struct Inheritance {
  rlimit descriptors{};
  struct sigaction child_action {};

  Inheritance() {
    getrlimit(RLIMIT_NOFILE, &descriptors);
    const struct sigaction by_default {};  // Were it ignored, there would be no exit status to collect.
    sigaction(SIGCHLD, &by_default, &child_action);
  }
};

/// All but those of job control, which stop and continue the helper along with the command.
sigset_t signals_to_pass_on() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    sigdelset(&signals, signal);
  return signals;
}

pid_t launch(const std::vector<std::string>& command, const char* path, char** environment,
             const Inheritance& inheritance, const sigset_t& mask, OutsideSource* outside, FunctionSpans* spans) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  Pipe failure;
  Pipe go;
  // Without a copy of the helper's memory the command starts sooner, but the child cannot wait for its parent.
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): it writes no memory but errno.
  const pid_t child = outside != nullptr ? fork() : vfork();
  if (child < 0) fail_with_errno("cannot start {}", path);
  if (child == 0) {
    if (outside != nullptr) {
      go.write_end = {};
      if (go.read_end.read_all().empty()) _exit(126);
      outside->permit_in_child();
    }
    setrlimit(RLIMIT_NOFILE, &inheritance.descriptors);
    sigaction(SIGCHLD, &inheritance.child_action, nullptr);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvpe(command.front().c_str(), arguments.data(), environment);
    _exit(failure.write_end.write_all({reinterpret_cast<const char*>(&errno), sizeof errno}) ? 127 : 126);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  failure.write_end = {};
  if (outside != nullptr) {
    outside->prepare(child);
    // An agent waits for its breakpoints by itself.
    auto hold = spans != nullptr ? std::make_optional<ExecHold>(child) : std::nullopt;
    if (!std::exchange(go.write_end, {}).write_all("+")) fail_with_errno("cannot start {}", path);
    if (hold && hold->wait()) spans->watch_early(child);
  }
  if (int error = 0; failure.read_end.read_all().copy(reinterpret_cast<char*>(&error), sizeof error) != 0)
    wrong_call("cannot run {}: {}", path, error_text(error));
  return child;
}

std::uint64_t cpu_of_reaped_children() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const auto nanoseconds = [](const timeval& time) {
    return store::nanoseconds_of({time.tv_sec, time.tv_usec * 1000});
  };
  return nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
}

/// The command, and whatever it leaves behind: the helper is their subreaper.
class Children {
 public:
  explicit Children(pid_t command) : command_(command) {}

  void reap(TrackedProcesses& processes) {
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
      processes.note_exit(child, status);
      if (child == command_) status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    any_left_ = child == 0;
  }

  /// The terminal sends its signals to the command by itself.
  void pass_on(const signalfd_siginfo& signal) const {
    const bool is_hangup_of_leader = signal.ssi_signo == SIGHUP && getsid(0) == getpid();
    const bool sent_by_program = signal.ssi_code <= 0 && static_cast<pid_t>(signal.ssi_pid) != getpid();
    if (static_cast<pid_t>(signal.ssi_pid) == command_ || !(sent_by_program || is_hangup_of_leader)) return;
    kill(command_, static_cast<int>(signal.ssi_signo));
  }

  [[nodiscard]] std::optional<int> status() const { return status_; }
  [[nodiscard]] bool any_left() const { return any_left_; }

 private:
  pid_t command_;
  std::optional<int> status_;
  bool any_left_ = true;
};

/// A daemon is followed while it works, or for -d. One that idles would otherwise hold up a script for ever.
void follow_leftovers(Recorder& recorder, Schedule& schedule, Children& children, const SignalQueue& signals,
                      std::optional<std::uint64_t> duration) {
  constexpr std::uint64_t kIdleEnough = kSecond;
  const std::uint64_t start = now();
  TrackedProcesses& processes = recorder.targets.processes;
  bool told = false;
  while (children.any_left() && !recorder.stopped() && !processes.have_ended()) {
    if (!duration && now() - std::max(processes.last_ran(), start) > kIdleEnough) {
      return recorder.targets.notices.add(
          "Processes that the command left behind still run. Give -d to follow them while they idle.");
    }
    if (now() - start > 2 * kIdleEnough && !std::exchange(told, true)) {
      say("the command has ended, and processes that it left behind are still profiled. Ctrl-C reports now");
    }
    schedule.work(signals);
    while (const auto signal = signals.next()) {
      if (signal->ssi_signo == SIGINT || signal->ssi_signo == SIGTERM || signal->ssi_signo == SIGHUP) return;
    }
    children.reap(processes);
  }
}

}  // namespace

int run_command(const Invocation& invocation) {
  const std::vector<std::string>& command = invocation.operands;
  if (command.empty()) wrong_call("there is no command to run. Give one, as in: stacktap run -- xz -k big.tar");
  const Plan plan = invocation.plan();
  PathText path;
  const ProgramKind kind = find_program(command.front(), getenv("PATH"), path)
                               ? kind_of_program(path.c_str(), [](auto... arguments) { return syscall(arguments...); })
                               : ProgramKind::missing;
  if (kind == ProgramKind::missing) {
    wrong_call("cannot run '{}': it or its interpreter is not found, or not executable. Check the name and PATH",
               command.front());
  }
  check_launch(plan, command.front(), kind);
  Schedule schedule(invocation.schedule(), invocation.report, STDERR_FILENO);
  const std::string library = agent_library();
  if (library.find_first_of(": ") != std::string::npos) {
    fail("LD_PRELOAD cannot name {}. Install stacktap under a path without spaces and colons", library);
  }

  const Inheritance inheritance;
  const SignalQueue signals(signals_to_pass_on());
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const std::uint64_t earlier_cpu = cpu_of_reaped_children();
  Recorder recorder(make_store(plan));
  TrackedProcesses& processes = recorder.targets.processes;
  processes.add_root(getpid());
  FunctionSpans* spans = add_function_spans(recorder, invocation.report);
  if (spans != nullptr) spans->locator().check_program(path.c_str());
  recorder.targets.command = report::join_as_typed(command);
  const auto ticket = recorder.targets.ticket().to_variable();
  const PreloadEnvironment preload(environ, library, ticket.c_str());
  std::vector<char*> memory(preload.size() / sizeof(char*) + 1);
  const bool has_agent = kind == ProgramKind::preloadable && plan.outside == Outside::where_needed;
  OutsideSource* outside = has_agent || kind == ProgramKind::privileged ? nullptr : &outside_source_for(recorder);
  if (has_agent) recorder.targets.store.expect_child();
  const pid_t pid = launch(command, path.c_str(), has_agent ? preload.build(memory.data()) : environ, inheritance,
                           signals.previous_mask(), outside, spans);
  if (kind == ProgramKind::privileged) {
    recorder.targets.notices.add(unprofiled_program(command.front(), kind));
    processes.add_outside({pid, getpid(), "", now()});
  } else if (outside != nullptr) {
    follow_launched(*outside, recorder.targets, pid, kind);
  }
  recorder.listen_for(pid);
  schedule.begin(recorder, {pid});
  // A pipe's writer must see the command close its end, and its reader too.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(Fd::open("/dev/null", O_RDWR).get(), stream);

  Children children(pid);
  bool interrupted = false;
  while (!children.status()) {
    schedule.work(signals);
    while (const auto signal = signals.next()) {
      interrupted = interrupted || signal->ssi_signo == SIGINT || signal->ssi_signo == SIGTERM;
      signal->ssi_signo == SIGCHLD ? children.reap(processes) : children.pass_on(*signal);
    }
  }
  if (!interrupted) follow_leftovers(recorder, schedule, children, signals, invocation.duration);
  if (!recorder.stopped() && plan.follows_children) processes.note_cpu(cpu_of_reaped_children() - earlier_cpu);
  try {
    schedule.finish(recorder.finish());
  } catch (const std::runtime_error& error) {
    say(error.what());
    return std::max(*children.status(), 1);
  }
  // Only now is it sure that no library or child has the function.
  check_span_function(spans);
  return *children.status();
}

}  // namespace stacktap

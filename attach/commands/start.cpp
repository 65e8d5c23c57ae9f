#include <csignal>

#include "attach/commands/commands.h"
#include "attach/commands/schedule.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

constexpr std::string_view kStarted = "+";

/// `verdict` gets kStarted, or why not.
void record_in_background(const Invocation& invocation, const Plan& plan, pid_t pid, Fd& verdict) {
  Invocation to_file = invocation;
  if (to_file.report.file.empty()) to_file.report.output.clear();
  Schedule schedule(to_file, -1);
  const SignalQueue signals = SignalQueue::of_endings();
  Recorder recorder(make_store(plan));
  recorder.command = proc::command_line_of(pid);
  recorder.attach(pid, {invocation.trust_seccomp});
  recorder.catch_up_with_threads();  // The caller's next step may be the work that it wants to see.
  let_go_of_streams();
  // If the helper that the user started is dead, nobody knows of this profile, and it must not go on.
  if (!std::exchange(verdict, {}).write_all(kStarted)) return;

  // Without a file, the report is for whoever stops the profile to print.
  const bool has_file = !schedule.file().empty();
  bool handed_over = false;
  recorder.on_stop_request = [&](const report::Profile& profile) {
    handed_over = true;
    if (has_file) schedule.finish(profile);
  };
  schedule.begin(recorder, pid);
  schedule.work_to_the_end(signals, [] {});
  if (!handed_over) has_file ? schedule.finish(recorder.profile()) : save_recording(recorder.profile());
}

}  // namespace

int start_command(const Invocation& invocation) {
  const Plan plan = invocation.plan();
  const Schedule checked(invocation, STDOUT_FILENO);
  const pid_t pid = find_target(invocation.operands.front());
  Pipe pipe;
  const pid_t recorder = fork();
  if (recorder < 0) fail_with_errno("cannot start the recorder");
  if (recorder == 0) {
    setsid();
    static_cast<void>(signal(SIGPIPE, SIG_IGN));
    close_all_but(pipe.write_end.get());
    try {
      record_in_background(invocation, plan, pid, pipe.write_end);
    } catch (const std::exception& error) {
      static_cast<void>(pipe.write_end.write_all(error.what()));
    }
    _exit(0);
  }
  pipe.write_end = {};
  const std::string verdict = pipe.read_end.read_all();
  if (verdict != kStarted) fail("{}", verdict.empty() ? "the recorder ended before sampling began" : verdict);
  say(fmt::format("profiling process {}. See it with `stacktap dump {}`, end it with `stacktap stop {}`",
                  describe_process(pid), pid, pid));
  return 0;
}

}  // namespace stacktap

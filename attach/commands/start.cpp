#include <csignal>

#include "attach/commands/commands.h"
#include "attach/control/attachments.h"
#include "attach/control/span_request.h"
#include "record/recorder/schedule.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

constexpr std::string_view kStarted = "+";

/// `verdict` gets kStarted, or why not.
void record_in_background(const Invocation& invocation, const Plan& plan, const std::vector<pid_t>& pids, Fd& verdict) {
  report::ReportOptions to_file = invocation.report;
  if (to_file.file.empty()) to_file.output.clear();
  ScheduleOptions timed = invocation.schedule();
  timed.is_in_background = true;
  Schedule schedule(timed, to_file, -1);
  const SignalQueue signals = SignalQueue::of_endings();
  Recorder recorder(make_store(plan));
  FunctionSpans* spans = add_function_spans(recorder, invocation.report);
  // The caller's next step may be the work that it wants to see.
  Attachments::attach(recorder, pids, {invocation.trust_seccomp}).catch_up_with_threads();
  check_span_function(spans);
  recorder.update();  // A slow attach may have let perf's rings fill.
  let_go_of_streams();
  // If the helper that the user started is dead, nobody knows of this profile, and it must not go on.
  if (!std::exchange(verdict, {}).write_all(kStarted)) return;

  // Without a file, the report is for whoever stops the profile to print.
  const bool has_file = !schedule.file().empty();
  bool handed_over = false;
  recorder.answers.on_stop = [&](const Period& period) {
    handed_over = true;
    if (has_file) schedule.finish(period);
  };
  schedule.begin(recorder, pids);
  schedule.work_to_the_end(signals, [] {});
  if (!handed_over) has_file ? schedule.finish(recorder.finish()) : save_recording(recorder.finish());
}

}  // namespace

int start_command(const Invocation& invocation) {
  const Plan plan = invocation.plan();
  const Schedule checked(invocation.schedule(), invocation.report, STDOUT_FILENO);
  const std::vector<pid_t> pids = find_targets(invocation.operands);
  Pipe pipe;
  const pid_t recorder = fork();
  if (recorder < 0) fail_with_errno("cannot start the recorder");
  if (recorder == 0) {
    setsid();
    static_cast<void>(signal(SIGPIPE, SIG_IGN));
    close_all_but(pipe.write_end.get());
    try {
      record_in_background(invocation, plan, pids, pipe.write_end);
    } catch (const std::exception& error) {
      static_cast<void>(pipe.write_end.write_all(error.what()));
    }
    _exit(0);
  }
  pipe.write_end = {};
  const std::string verdict = pipe.read_end.read_all();
  if (verdict != kStarted) fail("{}", verdict.empty() ? "the recorder ended before sampling began" : verdict);
  say(fmt::format("profiling {0}. See it with `stacktap dump {1}`, end it with `stacktap stop {1}`",
                  describe_processes(pids), pids.front()));
  return 0;
}

}  // namespace stacktap

#include "attach/commands/commands.h"
#include "attach/control/attachments.h"
#include "attach/control/crowd.h"
#include "attach/control/span_request.h"
#include "record/recorder/schedule.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

/// One line on a terminal, redrawn in place and erased at the end.
class Progress {
 public:
  Progress(const std::vector<pid_t>& pids, std::uint64_t duration)
      : target_(printable_lines(describe_processes(pids))), duration_(duration) {}
  ~Progress() { draw(""); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(const Recorder& recorder) {
    if (!on_terminal_ || now() < next_) return;
    next_ = now() + 200 * kMillisecond;
    const std::string whole = duration_ != 0 ? fmt::format(" of {:.1f}", seconds_of(duration_)) : "";
    draw(fmt::format("{}: {:.1f}{} s, {} samples. Ctrl-C reports now.\r", target_, seconds_of(recorder.elapsed()),
                     whole, recorder.targets.store.samples()));
  }

 private:
  void draw(const std::string& line) const {
    // Wrapping is off meanwhile, so that a narrow terminal does not scroll.
    if (on_terminal_) static_cast<void>(fputs(("\r\033[K\033[?7l" + line + "\033[?7h").c_str(), stderr));
  }

  std::string target_;
  std::uint64_t duration_;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  std::uint64_t next_ = 0;
};

}  // namespace

int collect_command(const Invocation& invocation) {
  const Plan plan = invocation.plan();
  ScheduleOptions timed = invocation.schedule();
  if (!invocation.is_continuous()) timed.duration = invocation.duration.value_or(60 * kSecond);
  Schedule schedule(timed, invocation.report, STDOUT_FILENO);
  const std::vector<pid_t> pids = find_targets(invocation.operands);
  const SignalQueue signals = SignalQueue::of_endings();
  leave_session_of_crowd(pids.front(), signals);
  Recorder recorder(make_store(plan));
  FunctionSpans* spans = add_function_spans(recorder, invocation.report);
  Attachments::attach(recorder, pids, {invocation.trust_seccomp});
  check_span_function(spans);
  {
    // The time that attaching took is no part of what was asked for.
    schedule.begin(recorder, pids);
    Progress progress(pids, timed.duration ? recorder.elapsed() + timed.delay + *timed.duration : 0);
    schedule.work_to_the_end(signals, [&] { progress.show(recorder); });
  }
  for (const pid_t pid : pids) {
    if (proc::living_thread(pid) != 0) continue;
    std::uint64_t end = recorder.targets.store.settings().start_time;
    for (const TrackedProcess& image : recorder.targets.processes.all()) {
      if (image.pid == pid) end = image.ended_at != 0 ? image.ended_at : now();
    }
    recorder.targets.notices.add(fmt::format("Process {} ended after {:.1f} s of profiling.", pid,
                                             seconds_of(end - recorder.targets.store.settings().start_time)));
  }
  schedule.finish(recorder.finish());
  return 0;
}

}  // namespace stacktap

#include "attach/commands/commands.h"
#include "attach/commands/schedule.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

/// One line on a terminal, redrawn in place and erased at the end.
class Progress {
 public:
  Progress(pid_t pid, std::uint64_t duration) : target_(printable_lines(describe_process(pid))), duration_(duration) {}
  ~Progress() { draw(""); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(const Recorder& recorder) {
    if (!on_terminal_ || now() < next_) return;
    next_ = now() + 200 * kMillisecond;
    const std::string whole = duration_ != 0 ? fmt::format(" of {:.1f}", seconds_of(duration_)) : "";
    draw(fmt::format("{}: {:.1f}{} s, {} samples. Ctrl-C reports now.\r", target_, seconds_of(recorder.elapsed()),
                     whole, recorder.samples()));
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
  Invocation timed = invocation;
  if (!invocation.is_continuous()) timed.duration = invocation.duration.value_or(60 * kSecond);
  Schedule schedule(timed, STDOUT_FILENO);
  const pid_t pid = find_target(invocation.operands.front());
  const SignalQueue signals = SignalQueue::of_endings();
  Recorder recorder(make_store(plan));
  recorder.command = proc::command_line_of(pid);
  recorder.attach(pid, {invocation.trust_seccomp});
  {
    // The time that attaching took is no part of what was asked for.
    schedule.begin(recorder, pid);
    Progress progress(pid, timed.duration ? recorder.elapsed() + timed.delay + *timed.duration : 0);
    schedule.work_to_the_end(signals, [&] { progress.show(recorder); });
  }
  if (proc::living_thread(pid) == 0) {
    recorder.note(fmt::format("Process {} ended after {:.1f} s of profiling.", pid, seconds_of(recorder.elapsed())));
  }
  schedule.finish(recorder.profile());
  return 0;
}

}  // namespace stacktap

#include <sys/syscall.h>

#include <climits>

#include "attach/commands/commands.h"
#include "attach/control/span_request.h"
#include "record/recorder/schedule.h"
#include "record/system/errors.h"
#include "record/system/log.h"

namespace stacktap {
namespace {

/// The program's own may have been closed, and no other descriptor must take their numbers.
void open_standard_streams() {
  int fd = 0;
  while (fd >= 0 && fd <= STDERR_FILENO) fd = open("/dev/null", O_RDWR);
  close(fd);
}

void release_waiting_program(store::Header* header) {
  header->file = store::FileState::written;
  syscall(SYS_futex, &header->file, FUTEX_WAKE, INT_MAX);
}

}  // namespace

int record_preloaded(std::string_view settings) {
  const bool has_listener = fcntl(protocol::kInheritedListenerFd, F_SETFD, FD_CLOEXEC) == 0;
  Fd listener(has_listener ? protocol::kInheritedListenerFd : -1);
  open_standard_streams();
  const SignalQueue signals = SignalQueue::of_endings();
  std::optional<Schedule> schedule;
  Recorder recorder(Fd(protocol::kInheritedStoreFd), std::move(listener));
  const store::Store& store = recorder.targets.store;
  store::Header& header = store.header();
  const pid_t root = store.settings().root_pid;
  const auto& living = recorder.targets.processes.living();
  recorder.targets.processes.add_root(root);
  recorder.targets.command = proc::command_line_of(root);

  Invocation invocation;
  try {
    invocation = parse_settings(settings);
    if (invocation.plan().outside != Outside::where_needed) {
      wrong_call(
          "outside and kernel sample without the agent, which LD_PRELOAD has loaded. Use `stacktap run --outside`");
    }
    schedule.emplace(invocation.background_schedule(), invocation.report, STDERR_FILENO);
  } catch (const std::exception& error) {
    say(fmt::format("STACKTAP: {}. The program runs unprofiled", error.what()));
    recorder.stop();
    release_waiting_program(&header);
    return 2;
  }
  add_function_spans(recorder, invocation.report);
  schedule->begin(recorder, {root});
  const Fd errors(schedule->file().empty() || schedule->is_continuous() ? dup(STDERR_FILENO) : -1);
  let_go_of_streams();
  dup2(errors.get(), STDERR_FILENO);

  // On a busy machine the program may take long to join, and that is not its end.
  while (living.empty() && !recorder.stopped() && proc::living_thread(root) != 0) {
    recorder.work(-1, UINT64_MAX);
  }

  // The file is written when the first process exits, and again if its children have added to the profile since.
  std::optional<std::uint64_t> samples_written;
  bool outlived = false;
  const auto write = [&schedule, &header](const Period& period) {
    const std::unique_ptr<store::Header, void (*)(store::Header*)> however_it_ends(&header, release_waiting_program);
    schedule->finish(period);
  };
  recorder.answers.on_stop = [&](const Period& period) {
    samples_written = store.samples();
    write(period);
  };
  schedule->work_to_the_end(signals, [&] {
    outlived = outlived || (samples_written && living.size() > living.count(root));
    if (header.file != store::FileState::wanted || samples_written) return;
    samples_written = store.samples();
    recorder.look(write);
  });
  // The count of samples starts again with each period.
  if (!samples_written || (outlived && (schedule->is_continuous() || store.samples() > *samples_written)))
    write(recorder.finish());
  return 0;
}

}  // namespace stacktap

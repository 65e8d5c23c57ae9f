#include "attach/commands/recording_loop.h"

#include <csignal>

#include "attach/system/clock.h"
#include "attach/system/errors.h"

namespace stacktap {

SignalQueue::SignalQueue(const sigset_t& signals) {
  sigprocmask(SIG_BLOCK, &signals, &previous_mask_);
  fd_ = Fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) fail_with_errno("cannot watch for signals");
}

SignalQueue SignalQueue::of_endings() {
  sigset_t endings;
  sigemptyset(&endings);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited {};
    sigaction(signal, nullptr, &inherited);
    if (signal != SIGHUP || inherited.sa_handler != SIG_IGN) sigaddset(&endings, signal);  // Respects `nohup`.
  }
  return SignalQueue(endings);
}

std::optional<signalfd_siginfo> SignalQueue::next() const {
  signalfd_siginfo info{};
  return read(fd_.get(), &info, sizeof info) == sizeof info ? std::optional(info) : std::nullopt;
}

void work_within(Recorder& recorder, const SignalQueue& signals, std::optional<std::uint64_t> duration) {
  const bool limited = duration && !recorder.stopped();
  const std::uint64_t deadline = limited ? recorder.store().settings().start_time + *duration : UINT64_MAX;
  recorder.work(signals.fd(), deadline);
  if (now() >= deadline) recorder.stop();
}

void record_to_the_end(Recorder& recorder, const SignalQueue& signals, std::optional<std::uint64_t> duration,
                       const std::function<void()>& each_round) {
  while (!recorder.stopped() && !recorder.targets_ended() && !signals.next()) {
    each_round();
    work_within(recorder, signals, duration);
  }
  recorder.stop();
}

void let_go_of_streams() {
  const Fd nothing = Fd::open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (dup2(nothing.get(), stream) < 0) close(stream);
  }
}

}  // namespace stacktap

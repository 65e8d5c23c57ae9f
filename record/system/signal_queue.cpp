#include "record/system/signal_queue.h"

#include <csignal>

#include "record/system/errors.h"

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

}  // namespace stacktap

// Signals as a descriptor, for a command that waits on other things too.
#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <optional>

#include "record/system/fd.h"

namespace stacktap {

/// Blocks signals, and hands them over through a descriptor.
class SignalQueue {
 public:
  explicit SignalQueue(const sigset_t& signals);
  /// Those with which a user or a supervisor ends a program.
  [[nodiscard]] static SignalQueue of_endings();

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const sigset_t& previous_mask() const { return previous_mask_; }
  [[nodiscard]] std::optional<signalfd_siginfo> next() const;

 private:
  sigset_t previous_mask_{};
  Fd fd_;
};

}  // namespace stacktap

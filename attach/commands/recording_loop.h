// What every command that records does while it waits.
#pragma once

#include <sys/signalfd.h>

#include <optional>

#include "attach/record/recorder.h"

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

/// One round of the recorder's work. It stops the recorder once `duration` has passed.
void work_within(Recorder& recorder, const SignalQueue& signals, std::optional<std::uint64_t> duration);

/// Records until `duration` has passed, the targets have ended, another helper stops it or a signal comes.
/// `each_round` is called now and then.
void record_to_the_end(Recorder& recorder, const SignalQueue& signals, std::optional<std::uint64_t> duration,
                       const std::function<void()>& each_round);

/// Points the standard streams at /dev/null, so that nobody waits for this process to close them.
void let_go_of_streams();

}  // namespace stacktap

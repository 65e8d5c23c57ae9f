// One thread under ptrace. If the tracer dies at any point, the kernel lets the thread go on and loses no signal.
#pragma once

#include <linux/filter.h>

#include <optional>
#include <vector>

#include "attach/inject/trampoline.h"

namespace stacktap {

/// Ends the tracer, which lets the thread go, if its scope lasts too long.
class Deadline {
 public:
  static constexpr unsigned kSeconds = 10;

  Deadline();
  ~Deadline() { alarm(0); }
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
};

/// Whether this process still traces a thread, as after one that was killed or called `exec` while it was being
/// stopped. For a process that has no child.
[[nodiscard]] bool has_tracee();

class Tracee {
 public:
  enum class Stop : std::uint8_t { interrupted, system_call, signal, job_control, ended };

  /// Seizes the thread and waits until it stops. A system call that this cut short is repaired at once.
  /// The caller holds a Deadline, and has no other child or tracee. A thread that cannot be seized counts as ended.
  Tracee(pid_t tid, const Trampoline& trampoline);
  /// Lets it go, with the signal that it stopped for.
  ~Tracee();
  Tracee(const Tracee&) = delete;
  Tracee& operator=(const Tracee&) = delete;

  [[nodiscard]] pid_t tid() const { return tid_; }
  [[nodiscard]] bool seized() const { return seized_; }
  [[nodiscard]] Stop stop() const { return stop_; }
  [[nodiscard]] const ThreadRegisters& registers() const { return registers_; }
  void set_registers(const ThreadRegisters& registers);

  /// Runs to the next entry to or exit from a system call, or to a signal.
  void run_to_next_stop();

  /// Whether the kernel would abort the code that the thread is in, if it were preempted.
  [[nodiscard]] bool in_restartable_sequence(RemoteProcess& process) const;

  /// nullopt without CAP_SYS_ADMIN.
  [[nodiscard]] std::optional<std::vector<std::vector<sock_filter>>> seccomp_filters() const;

 private:
  void wait();

  pid_t tid_;
  const Trampoline& trampoline_;
  BeforeStop before_;
  bool seized_ = false;
  Stop stop_ = Stop::ended;
  int signal_ = 0;
  ThreadRegisters registers_{};
};

}  // namespace stacktap

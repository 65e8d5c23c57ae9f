// The recorder's dealings with the agent of one process that it has attached to.
#pragma once

#include <map>
#include <set>

#include "attach/control/stack_room.h"
#include "attach/inject/inject.h"
#include "record/remote/program_watch.h"
#include "record/sources/outside/outside_source.h"

namespace stacktap {

class Attachment {
 public:
  /// Injects the agent unless it listens already, and has it sample into `store_fd`. Throws if it cannot.
  /// `outside` takes over if the process later runs a program that the agent cannot enter.
  Attachment(pid_t pid, int store_fd, const InjectOptions& options, OutsideSource& outside);

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// An injected agent is told of the threads that its hooks have not seen, and hooks new libraries.
  void update(const store::Store& store, const TrackedProcesses& processes);
  /// If the process is a crowd, has each thread take a last sample, which `stop` then waits for.
  void wind_down();
  void stop() const;

  /// The CPU time of threads that could not take a signal.
  [[nodiscard]] std::vector<Uncovered> uncovered() const;
  /// Whether a thread that wants a CPU is not sampled yet, and may soon be.
  [[nodiscard]] bool is_catching_up() const;
  void forget_uncovered() {
    for (auto& [tid, thread] : unprepared_) thread.first_cpu = thread.cpu;
  }

 private:
  /// A thread that must be stopped once before it can be signalled. That is put off until it has used some CPU.
  struct Unprepared {
    pid_t inner_tid;
    std::string name;
    std::uint64_t first_cpu;
    std::uint64_t cpu;
    std::uint64_t next_try = 0;
    int tries = 0;
    bool done = false;
  };

  struct NewThreads {
    std::vector<pid_t> ready;  ///< By their inner ids.
    std::map<pid_t, Unprepared> unprepared;
  };

  [[nodiscard]] NewThreads look_at(std::span<const pid_t> threads, const std::set<pid_t>& sampled,
                                   const StackRoom& room) const;
  [[nodiscard]] bool can_take_setup_signal(pid_t tid, const proc::Status& status, const StackRoom& room) const;
  void await_last_samples() const;
  void find_new_threads(const std::set<pid_t>& sampled);
  void hook_new_libraries();
  void prepare_threads_that_ran(const std::set<pid_t>& sampled);
  /// Returns whether the process has run another program. That is attached to, unless it has the agent.
  bool follow_unseen_exec();
  void attach_again();

  pid_t pid_;
  int store_fd_;
  InjectOptions options_;
  OutsideSource* outside_;
  ProgramWatch program_;
  bool was_crowd_;  ///< At the start.
  store::Id process_ = store::kNoId;
  bool needs_threads_ = false;
  std::uint64_t handled_on_signal_stack_ = 0;
  bool has_fibers_ = false;
  std::uint64_t updated_at_ = 0;
  std::uint64_t searched_at_ = 0;
  std::uint64_t next_hooking_ = 0;
  std::uint64_t library_size_ = 0;
  std::uint64_t last_round_ = 0;  ///< From `round_of_crowd`, if last samples were ordered.
  std::set<pid_t> seen_;
  std::map<pid_t, Unprepared> unprepared_;
};

}  // namespace stacktap

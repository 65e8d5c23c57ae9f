// Borrows a thread of a running process, at a safe point, to make calls in it.
// Use it inside `in_own_process`: a thread that does not stop in time is let go by ending the tracer.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "attach/inject/safe_point.h"
#include "attach/inject/script.h"
#include "attach/inject/tracee.h"

namespace stacktap {

class Borrower {
 public:
  /// Adds the calls to a script whose `header.call` already describes the thread.
  using Compose = std::function<void(Script&)>;

  Borrower(RemoteProcess& process, Errand errand);

  /// Runs a script on `only_thread`, or on the thread that is least disturbed by it if that is 0. Returns nullopt if
  /// the script's result was `ok`, and its header otherwise. Throws if no safe point came within `patience`.
  std::optional<AreaHeader> run(const Compose& compose, pid_t only_thread, std::uint64_t patience);

  /// Of the function in the target that runs a list of steps.
  [[nodiscard]] Address run_steps_address() const { return trampoline_.run_steps(); }

  /// Stops one of `threads` where that does no harm, and calls `look` meanwhile.
  void inspect(const std::vector<pid_t>& threads, const std::function<void(const Tracee&)>& look);

 private:
  /// Calls `use` on one stopped thread after another, until it returns true.
  void find_thread(const std::function<std::vector<pid_t>()>& candidates, std::uint64_t patience,
                   const std::function<bool(Tracee&, bool impatient)>& use);
  void warm_up(const Compose& compose);
  [[nodiscard]] pid_t choose(const std::vector<pid_t>& threads, bool impatient);
  [[nodiscard]] std::optional<Address> borrow(Tracee& thread, const Compose& compose, bool impatient);
  [[nodiscard]] bool run_to_work_area(Tracee& thread, const std::optional<ThreadRegisters>& undo);
  [[nodiscard]] bool has_stack_room(Address sp);
  [[nodiscard]] std::optional<AreaHeader> await(Address area, pid_t tid);

  RemoteProcess& process_;
  Trampoline trampoline_;
  SafePoints safe_points_;
  RemoteWalker walker_;
  std::map<pid_t, int> failures_;
  std::string obstacle_;
};

}  // namespace stacktap

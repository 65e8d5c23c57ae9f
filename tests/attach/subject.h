// A target that is running, and what can be seen of it from outside.
#pragma once

#include "tests/support/product.h"

namespace stacktap::test {

/// Root and an ordinary user where the tests run as root; otherwise the one user that there is.
[[nodiscard]] std::vector<User> all_users();

[[nodiscard]] std::vector<pid_t> threads_of(pid_t pid);
/// Waits until there is one.
[[nodiscard]] pid_t first_child_of(pid_t pid);
[[nodiscard]] std::string proc_file(pid_t id, const std::string& name);
[[nodiscard]] std::string status_field(pid_t id, const std::string& field);
[[nodiscard]] bool contains(const std::string& text, const std::string& part);

/// The command for a target of one of the shapes in targets/subject.cpp.
[[nodiscard]] inline Arguments shaped(const std::string& shape) { return {target("attach_subject"), shape}; }

class Subject {
 public:
  /// Waits for "ready". The target is `generations` below the process that `command` starts.
  explicit Subject(const Arguments& command, User user = User::unprivileged, int generations = 0);

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string id() const { return std::to_string(pid_); }
  [[nodiscard]] Process& process() { return process_; }
  [[nodiscard]] bool has_agent() const { return contains(proc_file(pid_, "maps"), "libstacktap"); }
  [[nodiscard]] bool has_timers() const { return !proc_file(pid_, "timers").empty(); }

  /// Runs stacktap on it, as `helper_user`.
  [[nodiscard]] Outcome ask(const Arguments& arguments) const;
  /// The same, but returns what it printed, and throws unless it succeeds.
  std::string tell(const Arguments& arguments) const;
  /// Dumps the running profile until each of `functions` is in it. Throws if that never happens.
  JsonReport await_samples_in(const Arguments& functions) const;
  /// `start`, `await_samples_in` and `stop`.
  JsonReport profile(const Arguments& functions, const Arguments& options = {}) const;

  /// Asks it to end. Returns "ok" if it found nothing wrong, and otherwise its status and output.
  [[nodiscard]] std::string verdict();

  User helper_user;

 private:
  Process process_;
  pid_t pid_;
};

}  // namespace stacktap::test

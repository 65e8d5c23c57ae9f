// Follows the processes that have joined a store, from outside: their ids here, their CPU time, their end.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/store/store.h"
#include "record/system/fd.h"
#include "report/model/run.h"

namespace stacktap {

struct TrackedProcess {
  pid_t pid = 0;        ///< In the recorder's namespace; 0 if it ended before it was seen, or is none of the targets.
  pid_t inner_pid = 0;  ///< What the store says. It is for show alone.
  bool in_other_namespace = false;
  bool is_outside = false;  ///< The recorder wrote its record, and no agent.
  std::string name;
  std::uint64_t first_seen = 0;
  std::uint64_t cpu_at_start = 0;
  std::uint64_t cpu = 0;       ///< The latest reading of its CPU clock.
  std::uint64_t last_ran = 0;  ///< When that was last seen to advance.
  Fd handle;                   ///< A pidfd, while it lives.
  clockid_t clock = 0;
  std::uint64_t ended_at = 0;  ///< When it was seen to have ended, or to have run another program.
  std::optional<int> status;   ///< As `wait` gives it, if the kernel told.
};

/// What the recorder knows of a program that has no agent to announce it.
struct OutsideProcess {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string name;
  std::uint64_t start_time = 0;
  std::uint64_t cpu_at_start = 0;
};

/// A target can write any pid to the store. So a process is followed only if the kernel shows that it is a root,
/// descends from a process that is followed, or has the store mapped.
class TrackedProcesses {
 public:
  TrackedProcesses(const store::Store& store, const Fd& store_file);

  /// A process that the user named; or this one, which stands for all that it starts or adopts.
  void add_root(pid_t pid);
  /// Follows a process that the kernel has shown to be a target. kNoId if there is no room.
  store::Id add_outside(const OutsideProcess& process);
  /// For such a process: it has run another program, when its CPU clock was at `cpu`.
  void note_exec(store::Id id, std::uint64_t cpu);
  /// It has used at least this much CPU time, which its clock will not tell if it is gone.
  void note_cpu_used(store::Id id, std::uint64_t cpu);
  /// A process that an agent announced is sampled from outside from now on.
  void note_outside() { method_ = method_ | report::Method::outside; }
  /// Whether the kernel may still have the birth of a child to tell, from a process that is sampled from outside.
  void expect_outside_births(bool may) { expects_births_ = may; }
  [[nodiscard]] report::Method method() const { return method_; }

  /// Takes in new processes, and reads the clocks of the living.
  void update();
  [[nodiscard]] bool has_newcomers() const { return records_taken() != processes_.size(); }

  /// This process has waited for its child `pid`.
  void note_exit(pid_t pid, int status);
  /// The kernel has charged the targets this much CPU time, some of it perhaps in processes that never joined.
  void note_cpu(std::uint64_t at_least) { known_cpu_ = std::max(known_cpu_, at_least); }

  /// Indexed by the store's ids. An entry whose record is not whole yet is empty.
  [[nodiscard]] const std::vector<TrackedProcess>& all() const { return processes_; }
  [[nodiscard]] const TrackedProcess* find(store::Id id) const {
    return id < processes_.size() ? &processes_[id] : nullptr;
  }
  /// By pid.
  [[nodiscard]] const std::map<pid_t, store::Id>& living() const { return living_; }

  /// Whether every process has ended, and every child that they started has joined.
  [[nodiscard]] bool have_ended() const;
  [[nodiscard]] std::uint64_t last_alive() const { return last_alive_; }
  /// When a process was last seen to start or to run.
  [[nodiscard]] std::uint64_t last_ran() const;

  /// What a process has used while it was profiled, and what all have.
  [[nodiscard]] std::uint64_t cpu_used(store::Id id) const;
  [[nodiscard]] std::uint64_t cpu_used() const;

  /// A thread's id here, or 0.
  [[nodiscard]] pid_t find_thread(store::Id process, pid_t inner_tid);

  /// The least privileged user that any of the processes was seen to be, since each can write for the others.
  [[nodiscard]] const std::optional<report::Credentials>& user() const { return user_; }
  /// The same for paths outside of the targets' root directory, where a container's root is nobody.
  [[nodiscard]] std::optional<report::Credentials> user_outside() const;
  /// A process may change its user at any time, so this looks again: at one thread, or at every process.
  void check_user(pid_t tid);
  void check_users();
  [[nodiscard]] bool is_target(pid_t pid) const;
  /// Whether a thread may be sent signals, and have its stack put in the store. Not once it runs a set-user-ID program.
  [[nodiscard]] bool may_inspect(pid_t tid) const;

 private:
  [[nodiscard]] std::size_t records_taken() const;
  void take_in_newcomers();
  bool take_in(store::Id id);
  void forget(store::Id id);

  const store::Store& store_;
  std::uint64_t store_inode_;
  std::set<pid_t> roots_;
  std::vector<TrackedProcess> processes_;
  std::vector<store::Id> unfinished_;
  std::map<pid_t, store::Id> living_;
  std::map<store::Id, std::map<pid_t, pid_t>> outer_tids_;
  std::uint64_t last_alive_;
  report::Method method_ = report::Method::unknown;
  std::uint64_t known_cpu_ = 0;
  std::optional<report::Credentials> user_;
  bool has_other_root_ = false;
  bool expects_births_ = false;
};

}  // namespace stacktap

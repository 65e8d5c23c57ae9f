// The threads that a profile saw at one moment, what each waited for in words, and the deadlocks among them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/analysis/own/own_costs.h"
#include "report/model/thread_wait.h"

namespace stacktap::report {

struct WaitingThread : ThreadWait {
  std::int32_t pid = 0;  ///< 0, with no name and no stack, for a thread of a process that was not read.
  std::string name;
  Index stack = kNone;
  OwnCall own;
};

/// All text that it gives is printable.
class ThreadWaits {
 public:
  using Threads = std::vector<const WaitingThread*>;

  /// The profile's own code must be marked.
  explicit ThreadWaits(const Profile& profile);

  /// By id.
  [[nodiscard]] const std::map<std::int32_t, WaitingThread>& all() const { return threads_; }
  /// In each, a thread waits for the next, and the last for the first.
  [[nodiscard]] std::vector<Threads> cycles() const;
  /// The threads that wait for a lock whose holder has ended, lock by lock.
  [[nodiscard]] std::vector<Threads> abandoned() const;

  /// `thread 12 (worker)`.
  [[nodiscard]] std::string describe_thread(std::int32_t tid) const;
  /// ` in transfer (bank.c:12)`; empty without own code.
  [[nodiscard]] std::string describe_place(const WaitingThread& thread) const;
  /// `mutex accounts`.
  [[nodiscard]] std::string describe_object(const WaitingThread& thread) const;
  /// `waits for mutex accounts, held by thread 13 (audit)`; empty if it does not wait.
  [[nodiscard]] std::string describe_wait(const WaitingThread& thread) const;

 private:
  const Profile& profile_;
  std::map<std::int32_t, WaitingThread> threads_;
};

}  // namespace stacktap::report

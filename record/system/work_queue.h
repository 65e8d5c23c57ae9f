// Runs jobs in order, on a thread of its own.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace stacktap {

/// For one calling thread. The worker starts with the first job, and takes no signal.
class WorkQueue {
 public:
  WorkQueue() = default;
  /// Lets every job end.
  ~WorkQueue() { wait(); }
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  /// What a job throws is said on stderr. Where no thread can be started, the job runs at once.
  void post(std::function<void()> job);
  void wait();
  /// Jobs that have not ended.
  [[nodiscard]] std::size_t size() const;

 private:
  void run_jobs(const std::stop_token& stop);

  mutable std::mutex lock_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> jobs_;
  std::jthread worker_;
};

}  // namespace stacktap

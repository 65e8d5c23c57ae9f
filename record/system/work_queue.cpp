#include "record/system/work_queue.h"

#include <csignal>
#include <utility>

#include "record/system/log.h"

namespace stacktap {
namespace {

void run_job(const std::function<void()>& job) {
  try {
    job();
  } catch (const std::exception& error) {
    say(error.what());
  }
}

}  // namespace

void WorkQueue::run_jobs(const std::stop_token& stop) {
  for (std::unique_lock held(lock_); changed_.wait(held, stop, [this] { return !jobs_.empty(); });) {
    std::function<void()> job = std::move(jobs_.front());
    held.unlock();
    run_job(std::exchange(job, nullptr));
    held.lock();
    jobs_.pop_front();
    changed_.notify_all();
  }
}

void WorkQueue::post(std::function<void()> job) {
  if (!worker_.joinable()) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      worker_ = std::jthread([this](const std::stop_token& stop) { run_jobs(stop); });
    } catch (const std::system_error& error) {
      say_verbosely(error.what());
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
  if (!worker_.joinable()) return run_job(job);
  const std::lock_guard held(lock_);
  jobs_.push_back(std::move(job));
  changed_.notify_all();
}

void WorkQueue::wait() {
  std::unique_lock held(lock_);
  changed_.wait(held, [this] { return jobs_.empty(); });
}

std::size_t WorkQueue::size() const {
  const std::lock_guard held(lock_);
  return jobs_.size();
}

}  // namespace stacktap

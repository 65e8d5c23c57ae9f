// Holds Ctrl-Z back until the recorder has made ready for it.
#pragma once

#include <atomic>
#include <csignal>

namespace stacktap {

/// One at a time. Without a call of `suspend`, a request is forgotten.
class DeferredSuspend {
 public:
  DeferredSuspend() { intercept(); }
  ~DeferredSuspend() { sigaction(SIGTSTP, &earlier_, nullptr); }
  DeferredSuspend(const DeferredSuspend&) = delete;
  DeferredSuspend& operator=(const DeferredSuspend&) = delete;

  [[nodiscard]] static bool is_requested() { return is_requested_; }

  /// Does what the signal would have done, and returns once the process goes on.
  void suspend() {
    sigaction(SIGTSTP, &earlier_, nullptr);
    raise(SIGTSTP);
    intercept();
  }

 private:
  void intercept() {
    is_requested_ = false;
    struct sigaction action {};
    action.sa_handler = [](int /*signal*/) { is_requested_ = true; };
    action.sa_flags = SA_RESTART;
    sigaction(SIGTSTP, &action, &earlier_);
  }

  static inline std::atomic<bool> is_requested_ = false;
  struct sigaction earlier_ {};
};

}  // namespace stacktap

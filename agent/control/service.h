// The service thread, which answers the socket in an injected or idly preloaded agent.
#pragma once

namespace stacktap::agent {

/// Starts the thread unless it runs. Returns an errno. It allocates, and is fit for a borrowed thread.
int start_service() noexcept;

/// The same for an ordinary thread. Returns whether the service is listening.
bool start_service_and_wait() noexcept;

/// In the child of a `fork`, which has no such thread.
void forget_service() noexcept;

/// A preloaded agent listens in every process; an injected one waits to be asked.
void resume_service_in_child() noexcept;

/// For its lifetime the process has no service thread. The one that starts afterwards inherits what the calling
/// thread has changed meanwhile.
class ServicePause {
 public:
  ServicePause() noexcept;
  ~ServicePause();
  ServicePause(const ServicePause&) = delete;
  ServicePause& operator=(const ServicePause&) = delete;

  void for_good() noexcept;

 private:
  bool paused_ = false;
};

}  // namespace stacktap::agent

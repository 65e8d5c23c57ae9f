// What keeps a profile from ending while another thread uses it.
#pragma once

#include "agent/process/waiting.h"
#include "agent/sample/session.h"

namespace stacktap::agent {

/// Held while a profile begins or ends, and while GOTs are patched. `fork` takes it, so a child sees neither half done.
inline constinit FutexLock lifecycle_lock;

inline constinit std::atomic<int> session_users = 0;

/// Keeps the current session, if there is one, mapped for a moment. Async-signal-safe.
class SessionUse {
 public:
  SessionUse() noexcept : session_((++session_users, current_session.load())) {}
  ~SessionUse() { --session_users; }
  SessionUse(const SessionUse&) = delete;
  SessionUse& operator=(const SessionUse&) = delete;

  /// Whether there is a session that is still sampling.
  explicit operator bool() const noexcept { return session_ != nullptr && session_->store.sampling(); }
  const Session& operator*() const noexcept { return *session_; }
  const Session* operator->() const noexcept { return session_; }

 private:
  const Session* session_;
};

}  // namespace stacktap::agent

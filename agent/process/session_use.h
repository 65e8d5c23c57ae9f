// What keeps a profile from ending while another thread uses it.
#pragma once

#include "agent/process/waiting.h"
#include "agent/sample/session.h"

namespace stacktap::agent {

/// Held while a profile begins or ends, and while GOTs are patched. `fork` takes it, so a child sees neither half done.
inline constinit FutexLock lifecycle_lock;

struct alignas(64) SessionUsers {
  std::atomic<int> count = 0;
};
inline constinit std::array<SessionUsers, 16> session_users{};

/// Keeps the current session, if there is one, mapped for a moment. Async-signal-safe.
class SessionUse {
 public:
  /// Threads that make very many give different lanes, so that they do not all write one cache line.
  explicit SessionUse(std::uint32_t lane = 0) noexcept
      : users_(session_users[lane % session_users.size()].count), session_((++users_, current_session.load())) {}
  ~SessionUse() { --users_; }
  SessionUse(const SessionUse&) = delete;
  SessionUse& operator=(const SessionUse&) = delete;

  /// Whether there is a session that is still sampling.
  explicit operator bool() const noexcept { return session_ != nullptr && session_->store.sampling(); }
  const Session& operator*() const noexcept { return *session_; }
  const Session* operator->() const noexcept { return session_; }

 private:
  std::atomic<int>& users_;
  const Session* session_;
};

}  // namespace stacktap::agent

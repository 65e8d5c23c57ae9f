#include "agent/api/caller.h"

#include <algorithm>
#include <mutex>

#include "agent/control/fork.h"
#include "agent/control/startup.h"
#include "agent/patch/got_patch.h"
#include "agent/process/process.h"
#include "agent/profile/profile.h"
#include "agent/sample/signal_sharing.h"
#include "core/protocol/protocol.h"

namespace stacktap::agent {

int fail_with(stacktap_error* error, std::string_view message) noexcept {
  if (error != nullptr)
    *std::copy_n(message.data(), std::min(message.size(), sizeof error->message - 1), error->message) = '\0';
  return -1;
}

int activate_agent() noexcept {
  start_once();  // Another library's constructor may come before the agent's.
  if (host.filtered) return EPERM;
  if (is_active()) return 0;
  const SignalsBlocked blocked;
  const std::lock_guard lock(lifecycle_lock);
  if (!set_up_agent()) return ENOSYS;
  if (host.pid != own_pid()) return ECHILD;
  host.pid_namespace = protocol::inode_of("/proc/self/ns/pid");
  if (current_session == nullptr) prefer_signal(SIGURG);
  host.dormant = false;
  if (!host.interposed) patch_modules();
  return 0;
}

}  // namespace stacktap::agent

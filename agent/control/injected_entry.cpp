// What a borrowed thread runs. Every signal is blocked, and the thread's interrupted call must stay restartable.
#include <mutex>
#include <utility>

#include "agent/control/fork.h"
#include "agent/control/service.h"
#include "agent/patch/got_patch.h"
#include "agent/process/process.h"
#include "agent/process/threads.h"
#include "agent/profile/profile.h"
#include "agent/sample/handler.h"
#include "agent/sample/interrupted_call.h"
#include "agent/sample/signal_sharing.h"
#include "agent/sample/thread_setup.h"
#include "core/protocol/injection.h"

namespace stacktap::agent {
namespace {

using injection::Operation;

/// A sample taken before the thread is back in its timed sleep would end that with EINTR. The helper has it adopted
/// once it is.
void put_off_sampling(ThreadState& thread) noexcept {
  const ThreadHeld held(thread);
  const Session* session = current_session;
  if (session == nullptr) return;
  withdraw(thread, *session);
  drop_pending_sample(thread, thread.signal);
}

/// Returns an errno.
int perform(const injection::Call& call) noexcept {
  if (call.operation == Operation::release) return release_own_thread(*call.mask), 0;
  if (call.operation == Operation::serve) {
    if (host.filtered) return EPERM;
    if (!set_up_agent()) return ENOSYS;
    if (host.pid != own_pid()) return ECHILD;
    host.pid_namespace = call.pid_namespace;
    if (host.dormant || current_session == nullptr) prefer_signal(SIGURG);
    host.dormant = false;
    if (const int error = start_service()) return error;
    // Once a thread is registered, only the hooks keep the program from seeing that.
    if (const std::unique_lock lock(lifecycle_lock, std::try_to_lock); lock && !host.interposed) patch_modules();
  }
  if (!call.may_register || !is_active() || !is_glibc_thread(own_tid())) return 0;
  ThreadState* thread = register_own_thread(*call.mask);
  if (thread != nullptr && call.interrupted.result != nullptr) put_off_sampling(*thread);
  return 0;
}

}  // namespace
}  // namespace stacktap::agent

extern "C" [[gnu::visibility("default")]] void stacktap_agent_entry(stacktap::injection::Call* call) noexcept {
  using namespace stacktap;
  if (std::exchange(call->version, store::kInterfaceVersion) != store::kInterfaceVersion) {
    call->result = protocol::Result::wrong_version;
    return;
  }
  call->error = agent::perform(*call);
  call->result = call->error == 0 ? protocol::Result::ok : protocol::Result::failed;
  if (call->interrupted.result != nullptr && agent::host.pid != 0 &&
      agent::would_be_interrupted(*call->mask, call->interrupted.obeys_restart_flag)) {
    *call->interrupted.result = -EINTR;
    *call->interrupted.resume_at = call->interrupted.after_call;
  }
}

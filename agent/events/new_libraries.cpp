// Hooks the libraries that are loaded during a profile. `dlopen` cannot be wrapped, since it looks at who called it;
// but a `dlsym` nearly always follows.
#include <dlfcn.h>

#include "agent/patch/got_patch.h"
#include "agent/patch/hook.h"
#include "agent/process/process.h"
#include "agent/process/session_use.h"

namespace stacktap::agent {

/// `dlsym` calls an indirect function's resolver with its own lock held, which keeps every module where it is. The lock
/// of `dl_iterate_phdr` would not do: its holder may be waiting for this thread, or be gone after a `fork`.
extern "C" void (*stacktap_patch_in_resolver() noexcept)() {
  if (has_unpatched_modules() && is_active()) {
    const SignalsBlocked blocked;
    if (lifecycle_lock.try_lock()) patch_modules_under_load_lock(), lifecycle_lock.unlock();
  }
  return [] {};
}
extern "C" [[gnu::visibility("default"), gnu::ifunc("stacktap_patch_in_resolver")]] void stacktap_agent_patch();

// `dlsym` too looks at who called it, so this must end in a tail call.
STACKTAP_EVENT_HOOK(kLoaderHooks, void*, dlsym, (void* library, const char* name)) {
  if (current_session.load(std::memory_order_relaxed) != nullptr) {
    STACKTAP_BOUND(dlsym)(RTLD_DEFAULT, "stacktap_agent_patch");
  }
  return STACKTAP_BOUND(dlsym)(library, name);
}

}  // namespace stacktap::agent

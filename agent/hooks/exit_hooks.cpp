// Sees the process end, and libraries go.

#include <cstdlib>

#include "agent/patch/got_patch.h"
#include "agent/patch/hook.h"
#include "agent/process/process.h"
#include "agent/profile/profile.h"
#include "agent/sample/loaded_module.h"

namespace stacktap::agent {
namespace {

/// Only a handler of `on_exit` learns what `main` returned. A preloaded library's runs after every destructor.
constinit bool has_exit_handler = false;

[[gnu::constructor]] void watch_exit() noexcept {
  const ErrnoKept errno_kept;
  has_exit_handler = is_interposed() && on_exit([](int code, void*) { finish_profile(code); }, nullptr) == 0;
}

[[gnu::destructor]] void on_unload() noexcept {
  if (!has_exit_handler) finish_profile();
}

}  // namespace

STACKTAP_HOOK(void, _exit, (int status)) {
  finish_profile(status);
  STACKTAP_NEXT(_exit)(status);
}

STACKTAP_HOOK(void, _Exit, (int status)) {
  finish_profile(status);
  STACKTAP_NEXT(_Exit)(status);
}

STACKTAP_CHANGED_HOOK("GLIBC_2.24", void, quick_exit, (int status)) {
  finish_profile(status);
  STACKTAP_NEXT(quick_exit)(status);
}

STACKTAP_HOOK(int, dlclose, (void* library)) {
  ++closing_libraries;
  if (!host.dormant) wait_until([] { return guessing_walks == 0; }, 1000);
  const int result = STACKTAP_NEXT(dlclose)(library);
  note_closed_library();
  --closing_libraries;
  return result;
}

}  // namespace stacktap::agent

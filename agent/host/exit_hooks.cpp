// Sees the process end, and libraries go.
#include "agent/host/hook.h"
#include "agent/host/process.h"
#include "agent/host/profile.h"
#include "agent/sample/loaded_module.h"

namespace stacktap::agent {
namespace {

[[gnu::destructor]] void on_exit() noexcept { finish_profile(); }

}  // namespace

STACKTAP_HOOK(void, _exit, (int status)) {
  finish_profile();
  STACKTAP_NEXT(_exit)(status);
}

STACKTAP_HOOK(void, _Exit, (int status)) {
  finish_profile();
  STACKTAP_NEXT(_Exit)(status);
}

STACKTAP_HOOK(void, quick_exit, (int status)) {
  finish_profile();
  STACKTAP_NEXT(quick_exit)(status);
}

STACKTAP_HOOK(int, dlclose, (void* library)) {
  ++closing_libraries;
  if (!host.dormant) wait_until([] { return guessing_walks == 0; }, 1000);
  const int result = STACKTAP_NEXT(dlclose)(library);
  --closing_libraries;
  return result;
}

}  // namespace stacktap::agent

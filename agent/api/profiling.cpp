// The C API's control of a profile. All that is heavy is left to the helper, as if a user had called it.
#include "agent/api/caller.h"
#include "agent/api/helper_call.h"
#include "agent/control/service.h"
#include "agent/process/process.h"
#include "agent/profile/profile.h"

namespace stacktap::agent {
namespace {

constexpr std::string_view kNoProfile = "no profile is running. Call stacktap_start first";

bool is_profiled() noexcept { return is_active() && static_cast<bool>(SessionUse()); }

int set_paused(bool paused, stacktap_error* error) noexcept {
  const SessionUse session;
  if (!session) return fail_with(error, kNoProfile);
  session->store.header().paused = paused ? 1 : 0;
  return 0;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int stacktap_start(const char* options, stacktap_error* error) {
  const ErrnoKept errno_kept;
  if (is_profiled()) return fail_with(error, "a profile is already running. Call stacktap_stop first");
  const int cause = activate_agent();
  if (cause == ENOSYS) return fail_with(error, "this glibc lacks what the agent needs. It takes 2.28 or later");
  if (cause != 0 || !start_service_and_wait()) {
    return fail_with(error,
                     "the agent cannot start its thread here. Check for a seccomp filter, or a limit on threads");
  }
  return call_helper("start", nullptr, options, error);
}

extern "C" [[gnu::visibility("default")]] int stacktap_stop(const char* file, stacktap_error* error) {
  const ErrnoKept errno_kept;
  return is_profiled() ? call_helper("stop", file, nullptr, error) : fail_with(error, kNoProfile);
}

extern "C" [[gnu::visibility("default")]] int stacktap_dump(const char* file, const char* options,
                                                            stacktap_error* error) {
  const ErrnoKept errno_kept;
  if (file == nullptr || *file == '\0') return fail_with(error, "stacktap_dump needs a file, such as app.html");
  return is_profiled() ? call_helper("dump", file, options, error) : fail_with(error, kNoProfile);
}

extern "C" [[gnu::visibility("default")]] int stacktap_pause(stacktap_error* error) { return set_paused(true, error); }
extern "C" [[gnu::visibility("default")]] int stacktap_resume(stacktap_error* error) {
  return set_paused(false, error);
}

extern "C" [[gnu::visibility("default")]] stacktap_status stacktap_get_status() {
  const SessionUse session;
  if (!session) return {STACKTAP_IDLE};
  const store::Store store = session->in_current_part().store;
  return {store.paused() ? STACKTAP_PAUSED : STACKTAP_RUNNING, monotonic_now() - store.settings().start_time,
          store.samples()};
}

}  // namespace stacktap::agent

#include "agent/hooks/sandbox_hooks.h"

#include <sys/prctl.h>
#include <sys/ptrace.h>

#include <mutex>

#include "agent/control/service.h"
#include "agent/patch/got_patch.h"
#include "agent/patch/hook.h"
#include "agent/process/process.h"
#include "agent/profile/profile.h"
#include "agent/sample/signal_sharing.h"
#include "core/protocol/seccomp.h"

namespace stacktap::agent {
namespace {

void go_dormant_for_good(store::Notice why, long value) noexcept {
  if (const SessionUse session; session) session->note(why, value);
  SignalsBlocked blocked;
  const std::lock_guard lock(lifecycle_lock);
  freeze_patches(true);  // Taking hooks out needs a lock that a forked child may never get.
  end_profile();
  if (this_thread != nullptr) blocked.mask = program_mask(*this_thread, blocked.mask);
  host.dormant = host.filtered = true;
  give_signals_back();
}

/// A null `program` is strict mode.
void prepare_for_filter(const sock_fprog* program, ServicePause& pause) noexcept {
  if (host.dormant || host.pid == 0) return;
  if (program != nullptr && (!is_readable(reinterpret_cast<Address>(program)) || program->len == 0 ||
                             !is_readable(reinterpret_cast<Address>(program->filter)))) {
    return;  // Libraries probe for seccomp with such calls, which fail.
  }
  const ErrnoKept errno_kept;
  const std::span<const sock_filter> filter =
      program != nullptr ? std::span(program->filter, program->len) : std::span<const sock_filter>();
  const seccomp::Call* forbidden = seccomp::first_harmful_call(
      filter, seccomp::kSampling | (glibc.has_find_object ? 0U : unsigned{seccomp::kOldSampling}));
  if (forbidden != nullptr || seccomp::first_harmful_call(filter, seccomp::kLoading) != nullptr) {
    host.unfollowed_child = own_pid();
    if (is_active()) freeze_patches(true);
  }
  if (!is_active()) return;
  if (forbidden != nullptr || seccomp::first_harmful_call(filter, seccomp::kService) != nullptr) pause.for_good();
  if (forbidden != nullptr) go_dormant_for_good(store::Notice::seccomp, forbidden->number);
}

}  // namespace

void prepare_for_seccomp(bool strict, Word program, ServicePause& pause) noexcept {
  if (strict || program != 0)
    prepare_for_filter(strict ? nullptr : reinterpret_cast<const sock_fprog*>(program), pause);
}

void prepare_for_tracer() noexcept {
  if (is_active()) {
    const ErrnoKept errno_kept;
    ServicePause pause;
    pause.for_good();
    go_dormant_for_good(store::Notice::traced, 0);
  } else if (!host.dormant) {
    host.traced_child = own_pid();
  }
}

// None of these has more than three arguments, and each argument fits a register.
#define STACKTAP_LONE_HOOK(name)                                                       \
  STACKTAP_HOOK(int, name, (Word first, Word second, Word third)) {                    \
    return without_service([&] { return STACKTAP_NEXT(name)(first, second, third); }); \
  }
STACKTAP_LONE_HOOK(setuid)
STACKTAP_LONE_HOOK(seteuid)
STACKTAP_LONE_HOOK(setreuid)
STACKTAP_LONE_HOOK(setresuid)
STACKTAP_LONE_HOOK(setgid)
STACKTAP_LONE_HOOK(setegid)
STACKTAP_LONE_HOOK(setregid)
STACKTAP_LONE_HOOK(setresgid)
STACKTAP_LONE_HOOK(setgroups)
STACKTAP_LONE_HOOK(initgroups)
STACKTAP_LONE_HOOK(capset)
STACKTAP_LONE_HOOK(unshare)
STACKTAP_LONE_HOOK(setns)

STACKTAP_HOOK(int, prctl, (int option, Word second, Word third, Word fourth, Word fifth)) {
  return static_cast<int>(control_process(
      option, second, third, [&]() -> Word { return STACKTAP_NEXT(prctl)(option, second, third, fourth, fifth); }));
}

STACKTAP_HOOK(Word, ptrace, (int request, Word pid, Word address, Word data)) {
  if (request == PTRACE_TRACEME) prepare_for_tracer();
  return STACKTAP_NEXT(ptrace)(request, pid, address, data);
}

}  // namespace stacktap::agent

#include "agent/hooks/limit_hooks.h"

#include <sys/mman.h>

#include <algorithm>
#include <mutex>

#include "agent/patch/got_patch.h"
#include "agent/patch/hook.h"
#include "agent/process/process.h"
#include "agent/profile/profile.h"

namespace stacktap::agent {
namespace {

/// What the program last asked for, and what the kernel was told instead.
struct AddressLimit {
  rlimit asked;
  rlimit real;
};
constinit AddressLimit address_limit{};

rlimit real_limit() noexcept {
  rlimit real{RLIM_INFINITY, RLIM_INFINITY};
  raw_syscall(SYS_prlimit64, 0, RLIMIT_AS, nullptr, &real);
  return real;
}

rlimit as_asked(const rlimit& real) noexcept {
  const bool is_ours = real.rlim_cur == address_limit.real.rlim_cur && real.rlim_max == address_limit.real.rlim_max;
  return is_ours ? address_limit.asked : real;
}

/// Adds the store's size, as far as the hard limit in force allows.
rlimit widen(const rlimit& asked) noexcept {
  const SessionUse session;
  const rlimit real = real_limit();
  if (!session || asked.rlim_cur > asked.rlim_max || asked.rlim_max > as_asked(real).rlim_max) return asked;
  const auto add = [&](rlim_t limit) {
    return limit + std::min<rlim_t>(session->store.memory().size(), real.rlim_max - limit);
  };
  return {add(asked.rlim_cur), add(asked.rlim_max)};
}

/// `next(wanted, previous)` is the real call.
template <class Next>
int exchange_limit(pid_t pid, int resource, const rlimit* wanted, rlimit* previous, Next next) {
  if (resource != RLIMIT_AS || !is_active() || (pid != 0 && pid != host.pid) ||
      (wanted != nullptr && !is_readable(reinterpret_cast<Address>(wanted))))
    return next(wanted, previous);
  const AddressLimit change = wanted != nullptr ? AddressLimit{*wanted, widen(*wanted)} : address_limit;
  if (next(wanted != nullptr ? &change.real : nullptr, previous) != 0) return -1;
  if (previous != nullptr) *previous = as_asked(*previous);
  if (wanted != nullptr) address_limit = change;
  return 0;
}

}  // namespace

ProgramAddressLimit::ProgramAddressLimit(bool replaces_process) noexcept {
  if (!replaces_process || host.dormant || address_limit.real.rlim_cur == address_limit.asked.rlim_cur) return;
  widened_ = real_limit();
  const rlimit asked = as_asked(*widened_);
  raw_syscall(SYS_prlimit64, 0, RLIMIT_AS, &asked, nullptr);
}

ProgramAddressLimit::~ProgramAddressLimit() {
  if (widened_) raw_syscall(SYS_prlimit64, 0, RLIMIT_AS, &*widened_, nullptr);
}

#define STACKTAP_LIMIT_HOOKS(get, set, exchange)                                                            \
  STACKTAP_HOOK(int, get, (int resource, rlimit* limit)) {                                                  \
    return exchange_limit(0, resource, nullptr, limit,                                                      \
                          [&](const rlimit*, rlimit* into) { return STACKTAP_NEXT(get)(resource, into); }); \
  }                                                                                                         \
  STACKTAP_HOOK(int, set, (int resource, const rlimit* limit)) {                                            \
    return exchange_limit(0, resource, limit, nullptr,                                                      \
                          [&](const rlimit* real, rlimit*) { return STACKTAP_NEXT(set)(resource, real); }); \
  }                                                                                                         \
  STACKTAP_HOOK(int, exchange, (pid_t pid, int resource, const rlimit* wanted, rlimit* previous)) {         \
    return exchange_limit(pid, resource, wanted, previous, [&](const rlimit* real, rlimit* into) {          \
      return STACKTAP_NEXT(exchange)(pid, resource, real, into);                                            \
    });                                                                                                     \
  }
STACKTAP_LIMIT_HOOKS(getrlimit, setrlimit, prlimit)
STACKTAP_LIMIT_HOOKS(getrlimit64, setrlimit64, prlimit64)

long exchange_limit_directly(pid_t pid, int resource, const rlimit* wanted, rlimit* previous) noexcept {
  return exchange_limit(pid, resource, wanted, previous, [&](const rlimit* real, rlimit* into) {
    const long error = raw_syscall(SYS_prlimit64, pid, resource, real, into);
    if (error != 0) errno = static_cast<int>(-error);
    return error != 0 ? -1 : 0;
  });
}

bool make_room_to_lock() noexcept {
  if (errno != ENOMEM || !is_active() || !SessionUse()) return false;
  if (const SessionUse session; session) session->note(store::Notice::locked_memory, 0);
  const SignalsBlocked blocked;
  const std::lock_guard lock(lifecycle_lock);
  const bool was_frozen = freeze_patches(true);
  end_profile();
  freeze_patches(was_frozen);
  return true;
}

STACKTAP_HOOK(int, mlockall, (int flags)) {
  return lock_memory([flags] { return STACKTAP_NEXT(mlockall)(flags); });
}

}  // namespace stacktap::agent
